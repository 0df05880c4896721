"""Sparkplug and the JSON topics at once, from one outbox."""

import pytest

from bearingd.errors import ConfigError
from tests.support import wait_for
from tests.support.sparkplug import NO_OVERLAP, now_ms
from tests.support.uplink import configure


def test_json_does_not_wait_for_the_primary_host_which_still_misses_nothing(broker, subscribe, host, gateway):
    scada = subscribe(broker, "bearingd/#")
    settings = {"sparkplug": NO_OVERLAP | {"primary_host": "scada"}}
    site = gateway(broker, **settings).start()
    site.report(5)
    wait_for(lambda: {body["seq"] for body in scada.bodies()} == {1, 2, 3, 4, 5})
    wait_for(lambda: len(site.store._acknowledged) == 5)
    site.close()

    site = gateway(broker, **settings).start()
    assert (site.waiting, host.seen("DDATA")) == (5, [])
    host.state(True, now_ms())
    site.report()
    wait_for(lambda: set(host.told("seq")) == {1, 2, 3, 4, 5, 6})
    wait_for(lambda: not site.waiting)
    assert sorted(body["seq"] for body in scada.bodies()) == [1, 2, 3, 4, 5, 6]


def test_each_format_has_its_own_will(broker, subscribe, link, host, born):
    scada, line = subscribe(broker, "bearingd/#"), link(broker)
    born(line)
    wait_for(lambda: scada.on("/availability"))
    line.cut()
    host.wait("NDEATH")
    wait_for(lambda: [message.payload for message in scada.on("/availability")] == [b"online", b"offline"])


@pytest.mark.parametrize(
    ("mqtt", "client_id"),
    [
        ({"sparkplug": {}}, None),
        ({"sparkplug": {"json": False}}, "off"),
        ({"client_id": "thing", "sparkplug": {}}, "off"),
        ({"client_id": "thing", "sparkplug": {"json_client_id": "other"}}, "other"),
    ],
)
def test_json_is_on_wherever_it_can_have_a_connection(tmp_path, mqtt, client_id):
    beside = configure(tmp_path, 1, **mqtt).mqtt.json_beside_sparkplug
    assert (beside.client_id if beside else "off") == client_id


@pytest.mark.parametrize("sparkplug", [{"json": True}, {"json_client_id": "thing"}])
def test_two_connections_may_not_share_an_id(tmp_path, sparkplug):
    with pytest.raises(ConfigError, match="json_client_id"):
        configure(tmp_path, 1, client_id="thing", sparkplug=sparkplug)
