import contextlib
import itertools
import socket
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from bearingd.checks import examine
from bearingd.checks.assets import check_asset
from bearingd.checks.levels import judge_channel, judge_gravity, judge_together
from bearingd.checks.settings import check_settings
from bearingd.cli import main
from bearingd.config import load_config
from bearingd.sources.virtual import PtySensor
from tests.support import wait_for
from tests.support.broker import Mosquitto
from tests.support.daemon import Daemon, asset, serial_source
from tests.support.strict_broker import StrictBroker


@pytest.fixture
def sensor():
    """Makes a sensor with gravity on its first axis, and gives its port."""
    with contextlib.ExitStack() as stack:

        def make(scale=(1, 1, 1), rate=25600, speed=1.0):
            rng = np.random.default_rng(0)
            made = PtySensor(lambda n: rng.normal((1, 0, 0), 0.1, (n, 3)) * scale, rate, 0.001, speed=speed)
            stack.callback(made.stop)
            made.start()
            return made.device

        yield make


def check(config, *options):
    result = CliRunner().invoke(main, ["check", "--config", str(config), *options], catch_exceptions=False)
    return result.exit_code, result.output.splitlines()


def line(lines, *words):
    return next((text for text in lines if all(word in text for word in words)), None) or pytest.fail("\n".join(lines))


def test_each_fault_comes_with_its_cause_and_nothing_is_changed(tmp_path, sensor):
    ports = [sensor(), sensor((9.81, 9.81, 9.81)), sensor((1, 1, 0)), sensor(rate=12800), sensor(speed=0.5), "absent"]
    tables = [serial_source(port, [f"{axis}{n}" for axis in "xyz"]) for n, port in enumerate(ports)]
    tables.append(serial_source(text := sensor(), ["t"], extra='format = "text"'))
    assets = asset(extra='channels = ["x0"]') + '[[asset]]\nname = "fan"\nchannels = ["y0"]\nmodel = "none"'
    gateway = Daemon(tmp_path, "".join(itertools.chain(tables, assets)))
    status, lines = check(gateway.config)
    assert status == 1
    assert line(lines, "ok    pump: BPFO 107.5", "at 1800 rpm", "6205")
    assert line(lines, "FAIL  fan", "neither health.onnx")
    assert line(lines, "warn  fan", "unidentified")
    assert line(lines, "FAIL  broker")
    assert line(lines, f"ok    {ports[0]}:", "Hz measured (25600 configured); 0 samples lost")
    assert line(lines, "ok    x0: 0.", "good")
    assert line(lines, f"ok    {ports[0]}: gravity reads 1.00 g")
    assert line(lines, f"warn  {ports[1]}:", "m/s² taken for g")
    assert line(lines, "FAIL  z2", "flat: the sensor hears nothing")
    assert line(lines, f"FAIL  {ports[3]}:", "12800 Hz", "25600 Hz")
    assert line(lines, f"FAIL  {ports[4]}: mismatch: the rate measures 1", "25600 Hz")
    assert line(lines, "FAIL  absent", "does not exist")
    assert line(lines, f"FAIL  {text}:", "bytes arrive but no clean lines: baud")
    assert not gateway.state_dir.exists()


def test_a_tachometer_is_read_as_a_speed_and_not_as_a_sensor(tmp_path):
    rng = np.random.default_rng(0)
    pulses = (np.arange(10000) % 200 < 20).astype(float)
    second = np.stack([rng.normal(0, 0.1, 10000), pulses, np.zeros(10000)], axis=1)
    tables = asset(extra='channels = ["v"]\ntachometer = {channel = "key", pulses = 2}')
    tables += asset("fan", 'channels = ["v"]\ntachometer = {channel = "dead"}')
    with contextlib.ExitStack() as stack:
        made = PtySensor(lambda _: second, 10000, 0.001)
        stack.callback(made.stop)
        made.start()
        config = Daemon(tmp_path, serial_source(made.device, ["v", "key", "dead"], 10000) + tables).config
        _, lines = check(config, "--seconds", "3")
    assert line(lines, "ok    key: 50 pulses a second: pump at 1500 rpm")
    assert line(lines, "warn  dead: no regular pulses")


def test_a_signal_that_is_never_heard_is_not_ok(tmp_path):
    tables = serial_source("absent") + asset(extra='speed = {topic = "plc/pmup"}')
    with Mosquitto(tmp_path) as broker:
        _, lines = check(Daemon(tmp_path, tables, broker.port).config, "--seconds", "3")
    assert line(lines, "warn  broker: connected", "pump speed not heard", "Is the topic right?")


def test_a_page_that_would_keep_the_daemon_from_starting_fails(tmp_path, monkeypatch):
    def page(port):
        config = Daemon(tmp_path, f"[web]\nport = {port}\n" + serial_source("absent") + asset()).config
        return line(check(config, "--seconds", "3")[1], " page: ")

    with socket.create_server(("127.0.0.1", 0)) as other:
        assert page(port := other.getsockname()[1]).startswith("FAIL  page: the page cannot listen")
    assert page(port).startswith("ok")
    monkeypatch.delitem(sys.modules, "bearingd.web.server")
    monkeypatch.setitem(sys.modules, "waitress", None)
    assert 'pip install ".[web]"' in page(port)


def test_a_running_daemon_is_asked_and_not_disturbed(tmp_path, sensor):
    with Mosquitto(tmp_path) as broker, Daemon(tmp_path, serial_source(sensor()) + asset(), broker.port) as daemon:
        before = daemon.health(lambda health: health.status == "running" and daemon.status()[0].broker.connected)
        status, lines = check(daemon.config)
        after = daemon.health(lambda health: health.seq > before.seq)
        gateway = daemon.status()[0]
    assert status == 0, lines
    assert line(lines, "ok    daemon", "left alone")
    assert line(lines, "ok    pump: models fit")
    assert line(lines, "ok    broker: connected", "no TLS; anonymous")
    assert line(lines, "ok    vertical: 0.", "good")
    assert (after.lost_samples, gateway.sources[0].reopened, gateway.broker.connects) == (before.lost_samples, 0, 1)


def test_a_broker_that_ties_the_login_to_the_client_id_passes_with_and_without_the_daemon(tmp_path):
    def broker_line(daemon):
        return next(result for result in examine(load_config(daemon.config), 3) if result.subject == "broker")

    with Mosquitto(tmp_path) as broker, contextlib.closing(StrictBroker(broker.port, client_id="thing-7")) as cloud:
        daemon = Daemon(tmp_path, serial_source("absent") + asset(), cloud.port, 'client_id = "thing-7"')
        assert broker_line(daemon).grade == "ok"
        with daemon:
            wait_for(lambda: daemon.status()[0].broker.connected)
            assert (broker_line(daemon).grade, daemon.status()[0].broker.connects) == ("warn", 1)


def test_a_broker_that_allows_no_retained_message_fails_with_the_permission_to_add(tmp_path):
    with Mosquitto(tmp_path) as broker, contextlib.closing(StrictBroker(broker.port, retain=False)) as cloud:
        config = load_config(Daemon(tmp_path, serial_source("absent") + asset(), cloud.port).config)
        found = next(result for result in examine(config, 3) if result.subject == "broker")
    assert (found.grade, "iot:RetainPublish" in found.text) == ("FAIL", True)


def warnings(tmp_path, keys, rate=25600):
    tables = serial_source("absent", ["v", "tacho"], rate) + f'[[asset]]\nname = "pump"\n{keys}'
    config = load_config(Daemon(tmp_path, tables).config)
    results = [*check_asset(config, config.assets[0]), *check_settings(config)]
    return [result.text for result in results if result.grade != "ok"]


@pytest.mark.parametrize(
    "keys",
    [
        "rpm = 1480\nbearing = 6205",
        'rpm = [600, 1800]\nbearing = ["6205", "6203"]\niso_group = 2\nvelocity_alarm_mm_s = 9',
        'bearing = 6205\ntachometer = {channel = "tacho"}',
    ],
)
def test_sound_settings_get_no_warning(tmp_path, keys):
    assert warnings(tmp_path, keys) == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("bearing = 6205", "sought in the vibration alone"),
        ('rpm = 1480\nbearing = ["6205", "XQ-1"]', "XQ-1"),
        ("rpm = 24.7\nbearing = 6205", "given in Hz?"),
        ("rpm = [60, 3000]\nbearing = 6205", "so wide a range"),
        ('rpm = 3000\nbearing = 6205\ntachometer = {channel = "tacho", pulses = 1024}', "above 375 rpm"),
        ('rpm = 1480\nbearing = 6205\nchannels = ["v"]', "no asset watches tacho"),
        ("rpm = 1480\nbearing = 6205\nstopped_below_g = 0.5", "taken for stopped"),
        ("rpm = 1480\nbearing = 6205\nlearn_seconds = 10", "learn_seconds = 10 is low"),
        ("rpm = 1480\nbearing = 6205\nvelocity_alarm_mm_s = 110", "above 11 mm/s"),
        ("rpm = 1480\nbearing = 6205\ntemperature_alarm_c = 90", "no `temperature` signal"),
    ],
)
def test_a_setting_that_leaves_a_machine_poorly_watched_gets_one_warning(tmp_path, keys, said):
    (warning,) = warnings(tmp_path, keys)
    assert said in warning


def test_a_rate_too_low_for_early_damage_gets_a_warning(tmp_path):
    assert "nothing above 2000 Hz" in warnings(tmp_path, "rpm = 1480\nbearing = 6205", rate=4000)[0]


def test_levels_that_suggest_a_wrong_sensitivity():
    assert [judge_channel("x", "good", rms, 4 * rms).grade for rms in (0.0003, 0.3, 300)] == ["warn", "ok", "warn"]
    assert not list(judge_together("pump", {"x": 0.1, "y": 0.5}))
    assert "y is 50 times x" in next(judge_together("pump", {"x": 0.01, "y": 0.5})).text
    assert not list(judge_gravity("AC-coupled", [0.001, 0.0, 0.002], 0.1))
    assert not list(judge_gravity("tilted", [0.4], 0.1))
    assert next(judge_gravity("a quarter", [0.25, 0, 0], 0.02)).grade == "warn"
