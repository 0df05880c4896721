"""Availability, logins, TLS, clones and `bearingd check`, on a real Mosquitto."""

import socket
import ssl
import subprocess
import traceback
from types import SimpleNamespace

import pytest

from bearingd.demo.broker import start_broker
from bearingd.errors import ConfigError, UserError
from bearingd.mqtt import check, probe
from bearingd.mqtt.login import fingerprint
from tests.support import free_port, wait_for
from tests.support.broker import password_file, program
from tests.support.messages import diagnostics, health
from tests.support.uplink import configure

SECRET = "s3cr3t päss"


def availability(subscriber):
    return [message.payload.decode() for message in subscriber.on("bearingd/hall/availability")]


def test_availability_and_will_are_right_after_every_reconnect(broker, subscribe, link, gateway):
    subscriber, cable = subscribe(broker), link(broker)
    site = gateway(cable).start()
    for _ in range(3):
        wait_for(lambda: availability(subscriber)[-1:] == ["online"])
        cable.cut()
        wait_for(lambda: availability(subscriber)[-1] == "offline")
        cable.up = True
    wait_for(lambda: site.uplink.state().connects == 4)
    site.close()
    wait_for(lambda: availability(subscriber) == ["online", "offline"] * 4)
    late = subscribe(broker)
    assert wait_for(lambda: availability(late)) == ["offline"]


def test_the_retained_health_of_a_removed_asset_is_cleared_before_the_gateway_is_online(broker, subscribe, gateway):
    before = gateway(broker, assets=("pump", "fan")).start()
    before.submit(health(1), health(1, asset="fan"))
    wait_for(lambda: not before.waiting)
    before.close()
    subscriber, site = subscribe(broker), gateway(broker).start()
    site.submit(health(2, asset="fan"))  # committed just after a reload has removed it
    wait_for(lambda: len(subscriber.on("fan/health")) == 3 and not site.waiting)
    heard = [message.payload for message in subscriber.messages]
    assert heard.index(b"") < heard.index(b"online")
    assert subscriber.on("fan/health")[-1].body["historical"]

    late = subscribe(broker)
    late.publish("end", "of what was retained")
    wait_for(lambda: late.on("end"))
    assert [message.topic for message in late.on("/health")] == ["bearingd/hall/pump/health"]


def test_the_late_will_of_an_earlier_run_is_put_right(broker, subscribe, gateway):
    subscriber, site = subscribe(broker), gateway(broker).start()
    wait_for(lambda: availability(subscriber))
    subscriber.publish("bearingd/hall/availability", "offline", retain=True)
    wait_for(lambda: availability(subscriber) == ["online", "offline", "online"])
    assert not site.changes


def test_diagnostics_are_retained_and_tell_of_the_connection_as_it_now_is(broker, subscribe, gateway):
    site = gateway(broker)
    site.uplink.publish_diagnostics(diagnostics())
    subscriber = subscribe(broker)
    site.start()
    subscriber.wait("/diagnostics")
    body = subscribe(broker).wait("bearingd/hall/diagnostics")
    assert body["broker"] == {"connected": True, "problem": None, "connects": 1, "name_conflict": False}


@pytest.mark.parametrize("mode", [{}, {"sparkplug": {}}], ids=["json", "sparkplug"])
def test_two_gateways_with_one_name_both_report_it_until_one_leaves(broker, gateway, mode):
    first, stranger = gateway(broker, "a", **mode).start(), gateway(broker, "c", gateway="yard", **mode).start()
    wait_for(lambda: first.connected)
    second = gateway(broker, "b", **mode).start()
    for site in (first, second):
        wait_for(lambda site=site: site.uplink.state().name_conflict)
        assert "also named 'hall'" in site.problem
        connections = 1 + bool(site.config.mqtt.json_beside_sparkplug)
        wait_for(lambda: len(site.changes) >= connections)  # noqa: B023
        assert [(asset, change.after) for asset, change in site.changes] == [(None, "name_conflict")] * connections
        assert site.uplink.state().connects == 1
    second.close()
    wait_for(lambda: not first.uplink.state().name_conflict)
    assert not stranger.changes


def test_two_gateways_with_one_client_id_report_that(broker, gateway):
    first, second = (gateway(broker, folder, client_id="fixed").start() for folder in "ab")
    wait_for(lambda: first.uplink.state().name_conflict and second.uplink.state().name_conflict)
    assert "client_id 'fixed'" in first.reasons("gateway")[0]


@pytest.fixture
def guarded(mosquitto, tmp_path):
    return mosquitto(password_file(tmp_path, hall=SECRET, scada="scada"))


def test_a_refused_login_loses_nothing_and_shows_no_secret(guarded, subscribe, gateway, tmp_path, capfd):
    (secret := tmp_path / "password").write_text(f"old {SECRET}\n")
    subscriber = subscribe(guarded, login=("scada", "scada"))
    site = gateway(guarded, username="hall", password_file=secret).start()
    site.report(5)
    wait_for(lambda: "refused the login: not authorized" in site.problem)
    with pytest.raises(UserError, match="refused the login") as refusal:
        probe(site.config)
    shown = [site.uplink.state(), site.config, vars(site.uplink), traceback.format_exception(refusal.value)]
    assert site.waiting == 5

    secret.write_text(f"\ufeff{SECRET} \r\n\r\n")  # as Notepad saves it; read again without a restart
    wait_for(lambda: len(subscriber.bodies()) == 5 and not site.waiting)
    assert probe(site.config) == f"connected to 127.0.0.1:{guarded.port} as hall"
    assert "s3cr3t" not in str([shown, capfd.readouterr(), site.changes])


def test_a_password_comes_from_a_systemd_credential(guarded, gateway, tmp_path, monkeypatch):
    (tmp_path / "mqtt-password").write_text(SECRET)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    site = gateway(guarded, username="hall", password_credential="mqtt-password").start()
    wait_for(lambda: site.connected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "password alone"),
        (b"hall\ns3cr3t\n", "password alone"),
        (b"s3cr3t" * 4000, "password alone"),
        ("s3cr3t".encode("utf-16"), "not UTF-8"),
    ],
    ids=["missing", "empty", "two lines", "huge", "UTF-16"],
)
def test_a_bad_password_file_is_refused_at_start(gateway, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "password").write_bytes(content)
    with pytest.raises(ConfigError, match=cause) as error:
        gateway(SimpleNamespace(port=free_port()), username="hall", password_file=tmp_path / "password")
    assert "s3cr3t" not in str(error.value)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")

    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = [program("openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for authority in ("ca", "other-ca"):
        issue(authority, "-addext", "keyUsage=keyCertSign")
    issue("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("misnamed", *signed, "-addext", "subjectAltName=DNS:broker.invalid")
    issue("hall", *signed)
    issue("recipe-ca")  # as mosquitto-tls(7) makes one, with no keyUsage
    issue(
        "recipe",
        "-CA",
        "recipe-ca.crt",
        "-CAkey",
        "recipe-ca.key",
        *signed[4:],
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    )
    locking = ["pkey", "-in", "hall.key", "-aes128", "-passout", "pass:secret", "-out", "locked.key"]
    subprocess.run([program("openssl"), *locking], cwd=folder, check=True)
    return folder


@pytest.fixture
def secure(mosquitto, pki):
    def start(name="broker"):
        files = f"cafile {pki}/ca.crt\ncertfile {pki}/{name}.crt\nkeyfile {pki}/{name}.key"
        return mosquitto(f"{files}\nrequire_certificate true\nuse_identity_as_username true")

    return start


def tls_files(pki, **changes):
    names = {"ca_file": "ca.crt", "cert_file": "hall.crt", "key_file": "hall.key"} | changes
    return {key: pki / name for key, name in names.items() if name}


def test_a_backlog_and_commands_go_over_tls_with_a_client_certificate(secure, pki, subscribe, gateway):
    broker = secure()
    files = dict(zip(("ca_certs", "certfile", "keyfile"), map(str, tls_files(pki).values()), strict=True))
    subscriber = subscribe(broker, tls=files)
    site = gateway(broker, backlog_per_second=2000, commands=True, **tls_files(pki))
    site.report(500)
    site.start()
    wait_for(lambda: len(subscriber.on("/health")) == 500 and not site.waiting)
    subscriber.publish("bearingd/hall/pump/command", {"id": "1", "command": "capture"})
    wait_for(lambda: site.commands)
    assert probe(site.config).endswith("over TLS")


@pytest.mark.parametrize(
    ("broker_name", "changes", "cause"),
    [
        ("broker", {"ca_file": "other-ca.crt"}, "is not trusted"),
        ("broker", {"ca_file": None}, "is not trusted"),
        ("misnamed", {}, "mismatch"),
        ("broker", {"cert_file": None, "key_file": None}, "need a client certificate"),
        ("broker", {"ca_file": None, "cert_file": None, "key_file": None}, "need tls = true"),
    ],
)
def test_each_tls_failure_is_named(secure, pki, tmp_path, broker_name, changes, cause):
    with pytest.raises(UserError, match=cause):
        probe(configure(tmp_path / "site", secure(broker_name).port, **tls_files(pki, **changes)))


def test_an_authority_made_by_mosquittos_recipe_is_trusted_on_any_python(secure, pki, tmp_path, monkeypatch):
    create = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    broker = secure("recipe")
    with socket.create_connection(("127.0.0.1", broker.port)) as plain, pytest.raises(ssl.SSLCertVerificationError):
        as_in_python_3_13(cafile=pki / "recipe-ca.crt").wrap_socket(plain, server_hostname="127.0.0.1")
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    assert "over TLS" in probe(configure(tmp_path / "site", broker.port, **tls_files(pki, ca_file="recipe-ca.crt")))


def test_the_fingerprint_changes_with_a_password_or_a_certificate(pki, tmp_path):
    password, authority = tmp_path / "password", tmp_path / "ca.crt"
    mqtt = configure(tmp_path, 1, username="hall", password_file=password, ca_file=authority).mqtt

    def with_files(secret, name):
        password.write_text(secret)
        authority.write_bytes((pki / name).read_bytes())
        return fingerprint(mqtt)

    assert with_files("a", "ca.crt") == with_files("a\n", "ca.crt")
    assert len({with_files("a", "ca.crt"), with_files("b", "ca.crt"), with_files("a", "other-ca.crt")}) == 3


def test_tls_to_a_plain_port_is_named(broker, tmp_path):
    with pytest.raises(UserError, match="is that a TLS port"):
        probe(configure(tmp_path / "site", broker.port, tls=True))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ca_file": "absent.crt"}, "ca_file .*No such file"),
        ({"ca_file": "ca.key"}, "not a PEM certificate"),
        ({"key_file": "broker.key"}, "the key that belongs to it"),
        ({"key_file": "locked.key"}, "has a passphrase"),
    ],
)
def test_bad_tls_files_are_refused_at_start(pki, gateway, changes, cause):
    with pytest.raises(ConfigError, match=cause):
        gateway(SimpleNamespace(port=free_port()), **tls_files(pki, **changes))


def test_an_acl_that_lets_all_but_health_through_loses_nothing(mosquitto, gateway, tmp_path):
    (acl := tmp_path / "acl").write_text("topic readwrite bearingd/+/+\n")
    site = gateway(mosquitto(f"allow_anonymous true\nacl_file {acl}")).start()
    site.report(5)
    wait_for(lambda: "not authorized" in site.problem)
    assert site.waiting == 5


def test_what_an_acl_discards_stays_in_the_outbox(mosquitto, subscribe, gateway, tmp_path, monkeypatch):
    monkeypatch.setattr("bearingd.mqtt.sender.RETRY_S", 0.2)
    (acl := tmp_path / "acl").write_text("topic read #\n")
    broker = mosquitto(f"allow_anonymous true\nacl_file {acl}")
    subscriber, site = subscribe(broker), gateway(broker)
    site.report(5)
    site.start()
    wait_for(lambda: "the broker refuses bearingd/hall/pump/health: not authorized" in site.problem)
    with pytest.raises(UserError, match="ACL must let this user write to bearingd/hall/#"):
        probe(site.config)
    assert site.waiting == 5

    acl.write_text("topic readwrite #\n")
    broker.reload()
    wait_for(lambda: len(subscriber.bodies()) == 5 and not site.waiting and not site.problem)


def test_a_gateway_that_may_only_write_works(mosquitto, subscribe, gateway, tmp_path):
    (acl := tmp_path / "acl").write_text("topic write bearingd/#\nuser scada\ntopic read #\n")
    broker = mosquitto(f"allow_anonymous true\nacl_file {acl}")
    subscriber, site = subscribe(broker, login=("scada", "")), gateway(broker).start()
    site.report(5)
    wait_for(lambda: len(subscriber.bodies()) == 5 and not site.waiting)
    assert site.problem == ""


def test_the_check_leaves_a_running_gateway_alone_and_shows_its_signals(broker, subscribe, gateway, monkeypatch):
    monkeypatch.setattr(check, "LISTEN_S", 1)
    signals = {"speed": {"topic": "plc/hz", "scale": 30, "timeout_seconds": 0}, "run": {"topic": "plc/run"}}
    subscriber, site = subscribe(broker), gateway(broker, client_id="fixed", signals=signals).start()
    subscriber.publish("plc/hz", "50", retain=True)
    wait_for(lambda: availability(subscriber))
    assert probe(site.config).endswith("; pump speed is 1500; pump run not heard in 1 s")
    assert availability(subscriber) == ["online"]
    assert site.uplink.state().connects == 1
    assert not site.changes


def test_the_check_names_an_absent_broker_and_a_port_that_is_not_one(tmp_path):
    with pytest.raises(UserError, match=r"cannot reach a broker at 127.0.0.1:\d+: Connection refused"):
        probe(configure(tmp_path, free_port()))
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UserError, match="is it an MQTT broker"):
        probe(configure(tmp_path, mute.getsockname()[1], keepalive_seconds=1))


def test_a_broker_without_mqtt_5_is_spoken_to_in_3_1_1(tmp_path):
    start_broker(port := free_port())
    assert probe(configure(tmp_path, port, keepalive_seconds=2)).startswith("connected")
