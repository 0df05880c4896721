"""Brokers' limits: those of a CONNACK on a real Mosquitto, and those of the cloud brokers on a mock in front of it."""

import math
import random
import socket
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from bearingd.errors import UserError
from bearingd.mqtt import limits, probe, uplink
from tests.support import wait_for
from tests.support.messages import diagnostics, finding, health
from tests.support.sparkplug import Host
from tests.support.strict_broker import StrictBroker, packets
from tests.support.uplink import configure

OPEN = "allow_anonymous true\n"
AWS = "a1b2c3-ats.iot.eu-west-1.amazonaws.com"


def names(count):
    return ["pump", *(f"a{number}" for number in range(1, count))]


def pairs(subscriber):
    return {(body["asset"], body["seq"]) for body in subscriber.bodies()}


@pytest.fixture
def strict(stack):
    return lambda broker, **rules: stack.enter_context(closing(StrictBroker(broker.port, **rules)))


def test_the_mock_discards_what_a_careless_client_sends_too_fast(broker, strict):
    cloud, client = strict(broker), Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", cloud.port)
    wait_for(lambda: [client.publish("topic") for _ in range(101)] and "a publish was discarded" in cloud.broken)
    wait_for(lambda: [client.unsubscribe("topic") for _ in range(6)] and "too many requests a second" in cloud.broken)


def test_a_rate_limit_holds_in_every_second_of_the_brokers_however_the_link_bunches_packets():
    draw, limit, arrived, now = random.Random(1), limits.RateLimit(100), [], 0.0
    on_the_way = 0
    while now < 110:
        for _ in range(draw.randrange(150)):
            if limit.free_at <= now:
                limit.use()
                on_the_way += 1
        now += draw.uniform(0, 0.02)
        if draw.random() < 0.2:
            limit.confirm(on_the_way, now)
            arrived += [now] * on_the_way
            on_the_way = 0
    assert min(later - earlier for earlier, later in zip(arrived, arrived[100:], strict=False)) > 1
    assert len(arrived) > 9000


@pytest.mark.parametrize(
    ("assets", "settings", "limit", "pace"),
    [
        (1, {}, 100, 70),
        (64, {}, 100, 14),
        (70, {}, 100, 12),
        (71, {}, math.inf, 200),
        (128, {}, math.inf, 200),
        (1, {"backlog_per_second": 1000}, math.inf, 1000),
        (64, {"max_per_second": 1000}, 1000, 200),
        (1, {"host": AWS, "backlog_per_second": 1000}, 100, 70),
        (80, {"host": "plant.westeurope-1.ts.eventgrid.azure.net", "by_exception": True}, 100, 8),
        (128, {"host": AWS, "by_exception": True}, 100, 1),
    ],
)
def test_the_default_limit_is_that_of_aws_wherever_that_could_carry_the_gateway(
    tmp_path, assets, settings, limit, pace
):
    config = configure(tmp_path, 1, assets=names(assets), **settings)
    assert (limits.publish_limit(config), round(limits.backlog_pace(config))) == (limit, pace)
    assert limits.overload(config) is None


def test_by_default_a_cloud_broker_discards_no_json(broker, strict, subscribe, gateway):
    subscriber, cloud = subscribe(broker), strict(broker)
    site = gateway(cloud, assets=names(60), commands=True).start()
    for seq in (1, 2, 3):
        site.submit(*(health(seq, asset=name) for name in names(60)))
    for number in range(12):
        subscriber.wait("/instance")
        subscriber.publish(f"bearingd/hall/a{number + 1}/command", {"id": "1", "command": "capture"})
        wait_for(lambda number=number: number > 5 or len(site.commands) > number)
    wait_for(lambda: cloud.broken or (len(pairs(subscriber)) == 180 and not site.waiting and len(site.commands) == 12))
    assert (cloud.broken, site.uplink.state().connects) == ([], 1)


def test_by_default_a_cloud_broker_discards_none_of_a_sparkplug_backlog(broker, strict, link, gateway, stack):
    host, cloud = stack.enter_context(closing(Host(broker.port))), strict(broker)
    mobile = link(cloud)
    site = gateway(mobile, sparkplug={"overlap_seconds": 0}, commands=True, signals={"speed": {"topic": "plc"}})
    site.report(330)
    site.start()
    wait_for(lambda: site.waiting < 160)
    mobile.flowing.clear()  # as while TCP waits to send a lost packet again
    time.sleep(1.5)
    mobile.flowing.set()
    wait_for(lambda: cloud.broken or not site.waiting)
    assert cloud.broken == []
    wait_for(lambda: sorted(host.told("seq")) == list(range(1, 331)))


def test_128_assets_are_all_live_on_an_ordinary_broker(broker, subscribe, gateway):
    subscriber, site = subscribe(broker), gateway(broker, assets=names(128), backlog_delay_seconds=600).start()
    subscriber.wait("/instance")
    for seq in range(1, 5):
        site.submit(*(health(seq, asset=name) for name in names(128)))
        wait_for(lambda: not site.waiting)
    wait_for(lambda: len(subscriber.on("/health")) == 4 * 128)
    assert site.problem == ""


def test_with_too_many_assets_for_the_limit_each_has_its_turn_and_events_get_through(
    broker, subscribe, gateway, monkeypatch
):
    monkeypatch.setattr(limits, "WINDOW_S", 0.2)
    subscriber, site = subscribe(broker), gateway(broker, assets=names(30), max_per_second=5).start()
    subscriber.wait("/instance")
    seq, deadline = 0, time.monotonic() + 60
    while {asset for asset, sent in pairs(subscriber) if sent > 3} != set(names(30)) or not subscriber.on("/event"):
        assert time.monotonic() < deadline
        seq += 1
        site.submit(*(health(seq, asset=name) for name in names(30)))
        if seq == 3:
            site.happen()
        time.sleep(0.2)
    live = [body["seq"] for body in subscriber.bodies("a29/health") if not body["historical"]]
    assert live == sorted(live)
    assert "30 assets are too many for a limit of 5" in site.problem
    with pytest.raises(UserError, match="set by_exception = true"):
        probe(site.config)


def test_receive_maximum_is_kept(mosquitto, strict, subscribe, gateway):
    broker = mosquitto(OPEN + "max_inflight_messages 10")
    subscriber, hive = subscribe(broker), strict(broker, receive_maximum=10, delay_s=0.05)
    site = gateway(hive, assets=names(30))
    site.report(50)
    site.submit(*(health(asset=name) for name in names(30)[1:]))
    site.start()
    wait_for(lambda: hive.broken or (len(pairs(subscriber)) == 79 and not site.waiting))
    assert hive.broken == []


def test_a_stop_waits_briefly_for_what_receive_maximum_holds_back(broker, subscribe, gateway, monkeypatch):
    monkeypatch.setattr(uplink, "FLUSH_S", 30)
    subscriber, site = subscribe(broker), gateway(broker, assets=names(128)).start()
    wait_for(lambda: site.connected)
    site.submit(*(health(asset=name) for name in names(128)))
    site.uplink.close()
    wait_for(lambda: len(pairs(subscriber)) == 128)


@pytest.mark.parametrize("rule", ["max_qos 0", "retain_available false", "max_qos 0\nretain_available false"])
def test_a_broker_without_qos_1_or_retain_gets_everything(mosquitto, subscribe, link, gateway, rule):
    broker = mosquitto(OPEN + rule)
    subscriber, cable = subscribe(broker), link(broker)
    site = gateway(cable)
    site.report(5)
    site.start()
    wait_for(lambda: len(pairs(subscriber)) == 5 and not site.waiting)
    assert (site.uplink.state().connects, site.problem) == (1, "")
    assert ("retains nothing" in probe(site.config)) == ("retain" in rule)
    cable.cut()
    wait_for(lambda: subscriber.on("/availability")[-1].payload == b"offline")


def test_a_message_too_large_for_the_broker_is_kept_and_leaves_no_good_news_retained(mosquitto, subscribe, gateway):
    broker = mosquitto(OPEN + "max_packet_size 2500")
    subscriber, site = subscribe(broker), gateway(broker).start()
    site.report()
    subscriber.wait()
    site.report(condition="alarm", findings=(finding(reason="x" * 2500),))
    wait_for(lambda: subscriber.on("/health")[-1].payload == b"")
    wait_for(lambda: "maximum packet size of 2500" in site.problem)
    site.uplink.publish_diagnostics(diagnostics())
    subscriber.wait("/diagnostics")
    assert (site.waiting, site.uplink.state().connects) == (1, 1)


def test_a_birth_too_large_for_the_broker_is_named(mosquitto, gateway):
    site = gateway(mosquitto(OPEN + "max_packet_size 2500"), sparkplug={}, version=5).start()
    site.report()
    wait_for(lambda: "DBIRTH/hall/pump" in site.problem and "maximum packet size" in site.problem)
    assert site.waiting == 1


@pytest.mark.timeout(60)
def test_the_brokers_keep_alive_is_kept(stack, gateway):
    """Mosquitto will not ask for less than 10 s, so a socket stands in for it."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    gateway(SimpleNamespace(port=listener.getsockname()[1]), keepalive_seconds=3600).start()
    client = stack.enter_context(listener.accept()[0])
    client.recv(4096)
    client.sendall(bytes([0x20, 6, 0, 0, 3, 0x13, 0, 1]))  # CONNACK with a Server Keep Alive of 1 s
    assert any(kind == 12 for kind, *_ in packets(client))  # PINGREQ
