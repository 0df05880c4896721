"""Signals from a server that stands for a drive, and the register map as Debian's mbpoll reads it."""

import random
import re
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from bearingd.codes import CODES
from bearingd.config import signals as signal_config
from bearingd.errors import ConfigError, UserError
from bearingd.messages import ChannelReading, Operating
from bearingd.modbus import Polling, poller, probe, server
from bearingd.signals import Signals
from tests.support import free_port, wait_for
from tests.support.messages import START_S, finding, health
from tests.support.modbus import Drive, ModbusRefusal, mbpoll
from tests.support.uplink import configure

UNKNOWN = 32767


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def drive(stack):
    return stack.enter_context(Drive())


@pytest.fixture
def gateway(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(poller, "POLL_S", 0.05)

    def start(**settings):
        site = SimpleNamespace(config=configure(tmp_path, 1, **settings), reasons=[], latest=[])
        signals = Signals(site.config, lambda _, change: site.reasons.append(change.reason))
        site.modbus = stack.enter_context(ExitStack())
        site.modbus.enter_context(closing(Polling(signals))).start()
        if site.config.modbus:
            site.modbus.enter_context(server.serve(site.config.modbus, lambda: site.latest))
        site.operating = signals.operating
        site.reaches = lambda *values, asset="pump": wait_for(lambda: signals.operating(asset) == Operating(*values))
        return site

    return start


def at(drive, address, **keys):
    return {"modbus": "127.0.0.1", "port": drive.port, "address": address, **keys}


def test_every_signal_comes_from_a_drive_and_follows_it(drive, gateway):
    drive.registers |= {10: -500, 11: 0x0237}
    drive.input_registers |= {3: 615} | dict(enumerate(struct.unpack("<2H", struct.pack("<f", 75.5))))
    signals = {
        "speed": at(drive, 10, scale=3),
        "run": at(drive, 11, bit=2),
        "load": at(drive, 0, table="input", type="float32", word_order="low_first"),
        "temperature": at(drive, 3, table="input", scale=0.5, offset=-250),
    }
    site = gateway(assets=("pump", "fan"), signals=signals)
    site.reaches(1500, True, 75.5, 57.5)
    drive.registers |= {10: 0, 11: 0x0231}
    site.reaches(0, False, 75.5, 57.5, asset="fan")
    assert drive.requests[:8] == [(3, 10, 1), (3, 11, 1), (4, 0, 2), (4, 3, 1)] * 2, "once for both assets"
    assert (len(drive.connections), site.reasons) == (1, [])


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ({}, -2),
        ({"type": "uint16"}, 65534),
        ({"type": "int32"}, -131071),
        ({"type": "int32", "word_order": "low_first"}, 131070),
        ({"type": "uint32", "scale": 1e-6}, 4294.84),
        ({"type": "uint32", "bit": 16}, 0),
        ({"table": "coil"}, 1),
        ({"table": "discrete"}, 0),
    ],
    ids=str,
)
def test_each_type_and_word_order(drive, tmp_path, keys, value):
    drive.registers |= {7: 0xFFFE, 8: 0x0001}
    drive.coils[7], drive.discrete_inputs[7] = True, False
    config = configure(tmp_path, 1, signals={"load": at(drive, 7, **keys), "load_step": 1000})
    assert probe(config) == f"pump load is {value}"


@pytest.mark.parametrize(
    ("registers", "keys", "cause"),
    [
        ({}, {}, "no such address .*count from 0"),
        ({0: 0x7FFF}, {"scale": 0.001}, "failed input"),
        ({0: 0x7F80, 1: 0}, {"type": "float32"}, "inf is not a finite number"),
        ({0: 0x7FC0, 1: 0}, {"type": "float32"}, "nan is not a finite number"),
        ({0: 0}, {"unit": 2}, "does not answer; check `unit`"),
        ({}, {"port": free_port()}, "cannot be reached"),
    ],
    ids=["address", "broken wire", "inf", "nan", "unit", "port"],
)
def test_the_check_names_what_is_wrong_with_a_register(drive, tmp_path, monkeypatch, registers, keys, cause):
    if "unit" in keys:
        monkeypatch.setattr(poller, "REPLY_S", 0.5)
    drive.registers |= registers
    with pytest.raises(UserError, match=f"temperature signal.*Modbus 127.0.0.1 port.*{cause}"):
        probe(configure(tmp_path, 1, signals={"temperature": at(drive, 0, **keys)}))


def test_a_frozen_plc_stalls_no_other_signal_nor_the_map_nor_a_stop(drive, stack, gateway, monkeypatch):
    monkeypatch.setattr(poller, "REPLY_S", 3600)
    frozen, port = stack.enter_context(Drive()), free_port()
    frozen.frozen, drive.registers[0] = True, 1
    site = gateway(signals={"speed": at(frozen, 0), "load": at(drive, 0)}, modbus={"port": port, "slots": {"pump": 1}})
    wait_for(lambda: frozen.requests)
    drive.registers[0] = 2
    site.reaches(None, None, 2)
    assert mbpoll(port, 100) == [UNKNOWN]
    site.modbus.close()
    wait_for(lambda: frozen.connections[0].fileno() < 0)


@pytest.mark.parametrize("trouble", ["off", "frozen", "hangs up"])
def test_a_plc_that_goes_away_is_reported_once_and_is_read_again_when_it_returns(stack, gateway, monkeypatch, trouble):
    monkeypatch.setattr(signal_config, "MODBUS_TIMEOUT_S", 1.0)
    monkeypatch.setattr(poller, "REPLY_S", 0.5)
    first = stack.enter_context(Drive())
    first.registers[0] = 1480
    site = gateway(signals={"speed": at(first, 0)})
    site.reaches(1480)
    first.frozen = True
    if trouble == "hangs up":
        first.frozen, first._reply = False, lambda *_: first.connections[-1].shutdown(socket.SHUT_RDWR) or b""
    if trouble == "off":
        first.close()
    site.reaches(None)
    wait_for(lambda: site.reasons)
    first.close()
    stack.enter_context(Drive(first.port)).registers[0] = 900
    site.reaches(900)
    (reason,) = site.reasons
    assert "has had no fresh value for 1 s; the device" in reason


def test_a_device_that_answers_nonsense_gives_no_value_and_is_still_polled(drive, gateway, monkeypatch, caplog):
    monkeypatch.setattr(poller, "POLL_S", 0)
    monkeypatch.setattr(poller, "REPLY_S", 0.05)
    draw, honest = random.Random(1), drive._reply
    replies = [b"\x03", b"\x03\x00", b"\x03\x01\x00", b"\x83", b"\x83\x00", b"\x01\x01\x01", b"\x03\xff\x00\x01"]
    replies += [draw.randbytes(draw.randrange(1, 9)) for _ in range(12)]
    drive._reply = lambda *request: replies.pop() if replies else honest(*request)
    drive.registers[0] = 1480
    gateway(signals={"speed": at(drive, 0)}).reaches(1480)
    assert not caplog.records


@pytest.mark.parametrize("code", [6, 11])
def test_a_value_holds_while_its_unit_is_busy_or_silent(drive, gateway, monkeypatch, code):
    monkeypatch.setattr(signal_config, "MODBUS_TIMEOUT_S", 60.0)
    drive.registers[0] = 1480
    site = gateway(signals={"speed": at(drive, 0)})
    site.reaches(1480)
    drive.exceptions[1] = (code, 0)
    asked = len(drive.requests)
    wait_for(lambda: len(drive.requests) > asked + 3)
    assert (site.operating("pump").rpm, site.reasons) == (1480, [])


def test_dead_units_behind_a_gateway_take_turns_and_a_sound_one_is_read_between_them(drive, gateway):
    drive.exceptions = dict.fromkeys((2, 3, 4), (11, 0.06))
    drive.registers[1] = 1480

    def signals(name):
        return {"speed": at(drive, int(name), unit=int(name)), "load": at(drive, 1, unit=int(name))}

    gateway(assets="2341", signals=signals)
    wait_for(lambda: len(drive.requests) >= 24)
    units = [address for _, address, _ in drive.requests[12:24]]
    assert (units.count(1), sorted(unit for unit in units if unit != 1)) == (6, [2, 2, 3, 3, 4, 4])


def serve(gateway, slots):
    site = gateway(assets=list(slots), modbus={"port": free_port(), "slots": slots})
    site.port = site.config.modbus.port
    return site


def test_the_map_holds_what_the_manual_says(gateway):
    site = serve(gateway, {"pump": 3})
    assert mbpoll(site.port, 300, 100) == [UNKNOWN] * 100
    channels = {"v": ChannelReading(0.1, 0.31, 1, 3, 7.25, "good"), "h": ChannelReading(*[None] * 5, "no_data")}
    findings = (finding(), finding("temperature", "warning", acknowledged=True))
    changes = {"condition": "alarm", "hi": 0.812, "fault": "outer_race", "temperature_c": -12.5, "status": "stopped"}
    site.latest = [health(7, channels=channels, findings=findings, stage=3, doubling_days=4.5, **changes)]
    registers = mbpoll(site.port, 300, 100)
    assert registers == mbpoll(site.port, 300, 100, table="3", unit=247)

    manual = (Path(__file__).parents[2] / "docs/modbus.md").read_text()
    rows = re.findall(r"^\| (\d+) \| `([\w/]+)` \|", manual, re.MULTILINE)
    expected = {"heartbeat": (START_S + 7) % 30000, "status": 1, "condition": 3, "hi": 812, "fault": 2, "rpm": 1480}
    expected |= {"velocity_mm_s": 725, "rms_g": 31, "temperature_c": -125}
    expected |= {"worst_finding": 1, "unacknowledged": 1, "maintenance": 0, "stage": 3, "doubling_days": 45}
    expected |= {kind: 0 for kind in CODES["finding/kind"] if kind != "none"} | {"bearing": 3, "temperature": 2}
    assert {name: registers[int(offset)] for offset, name in rows} == expected
    assert registers.count(UNKNOWN) == 100 - len(rows)

    site.latest = [health(8, hi=None, rpm=50000.0, temperature_c=float("nan"))]
    heartbeat, _, _, hi, _, _, _, rpm, celsius = mbpoll(site.port, 300, 9)
    assert (heartbeat, hi, rpm, celsius) == (registers[0] + 1, UNKNOWN, 32766, UNKNOWN)


def test_addresses_do_not_move_when_assets_come_and_go(gateway):
    latest = [health(asset="pump", hi=0.1), health(asset="fan", hi=0.2), health(asset="mill", hi=0.3)]
    before, after = serve(gateway, {"pump": 1, "fan": 2}), serve(gateway, {"mill": 3, "fan": 2})
    before.latest = after.latest = latest
    assert mbpoll(before.port, 203) == mbpoll(after.port, 203) == [200]
    assert mbpoll(after.port, 203, 101)[-1] == 300
    for address in (0, 103, 400):
        with pytest.raises(ModbusRefusal, match="Illegal data address"):
            mbpoll(after.port, address)


@pytest.mark.parametrize(("table", "values"), [("4", [1]), ("4", [1, 1]), ("0", [1]), ("0", [1, 1])])
def test_nothing_can_be_written(gateway, table, values):
    site = serve(gateway, {"pump": 1})
    site.latest = [health(condition="alarm")]
    with pytest.raises(ModbusRefusal, match="Illegal function"):
        mbpoll(site.port, 102, table=table, write=values)
    assert mbpoll(site.port, 102) == [3]


def ask(client, request):
    client.sendall(struct.pack(">HHHB", 7, 0, len(request) + 1, 1) + request)
    return client.recv(300)[7:]


def test_every_function_but_the_two_reads_is_refused(gateway):
    with socket.create_connection(("127.0.0.1", serve(gateway, {"pump": 1}).port), 30) as client:
        for function in {*range(128)} - {3, 4}:
            assert ask(client, bytes([function, 7, 6, 0, 1, 0, 0, 0, 1])) == bytes([function | 0x80, 1])
        for malformed in (b"\3", struct.pack(">BHH", 3, 100, 0), struct.pack(">BHH", 3, 100, 126)):
            assert ask(client, malformed) == b"\x83\3"


def test_a_client_that_never_reads_is_held_back_and_holds_up_neither_another_nor_a_reload(gateway):
    site = serve(gateway, {"pump": 1})
    site.latest = [health()]
    requests = struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, 100, 100) * 5000
    with socket.create_connection(("127.0.0.1", site.port), 0.5) as flood:
        with pytest.raises(TimeoutError):
            for _ in range(1000):  # 60 MB, were it all taken
                flood.sendall(requests)
        assert mbpoll(site.port, 102) == [1]
        site.modbus.close()
        gateway(modbus={"port": site.port, "slots": {"pump": 1}})
        assert mbpoll(site.port, 102) == [UNKNOWN]


def test_the_map_is_on_loopback_outlives_nonsense_and_gives_its_port_back(gateway):
    site, draw = serve(gateway, {"pump": 1}), random.Random(1)
    assert site.config.modbus.host == "127.0.0.1"
    site.latest = [health()]
    for function in range(45):
        body = bytes([1, function]) + draw.choice([bytes([0, 4, 0, 0]), draw.randbytes(draw.randrange(12))])
        with socket.create_connection(("127.0.0.1", site.port)) as client:
            client.sendall(struct.pack(">HHH", 1, 0, len(body)) + body)
    assert mbpoll(site.port, 102) == [1]
    settings = {"modbus": {"port": site.port, "slots": {"pump": 1}}}
    for attempt in (lambda: gateway(**settings), lambda: probe(site.config)):
        with pytest.raises(ConfigError, match=f"cannot listen on 127.0.0.1 port {site.port}: Address already in use;"):
            attempt()
    assert probe(site.config, daemon_running=True).startswith("the register map is on")
    with socket.create_connection(("127.0.0.1", site.port)):
        site.modbus.close()
        gateway(**settings)
    assert mbpoll(site.port, 102) == [UNKNOWN]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"modbus": {}}, 'add "pump" = 1 under'),
        ({"modbus": {"slots": {"pump": 4}}, "assets": ("pump", "fan")}, 'add "fan" = 5 under'),
        ({"modbus": {"slots": {"pumps": 1}}}, "did you mean 'pump'"),
        ({"modbus": {"slots": {"pump": 1, "fan": 1}}, "assets": ("pump", "fan")}, "both have slot 1"),
        ({"modbus": {"slots": {"pump": 655}}}, "<= 654"),
        ({"signals": {"speed": {"modbus": "plc"}}}, "needs the address"),
        ({"signals": {"speed": {"modbus": "plc:502", "address": 1}}}, "bare name"),
        ({"signals": {"speed": {"address": 1}}}, "address is for a Modbus register"),
        ({"signals": {"speed": {"modbus": "plc", "address": 1, "topic": "plc"}}}, "not both"),
        ({"signals": {"speed": {"modbus": "plc", "address": 1, "timeout_seconds": 0}}}, "at least 2"),
        ({"signals": {"run": {"modbus": "plc", "address": 1, "bit": 16}}}, "int16 has no bit 16"),
        ({"signals": {"run": {"modbus": "plc", "address": 1, "table": "coil", "type": "int32"}}}, "has no type"),
        ({"signals": {"load": {"modbus": "plc", "address": 65535, "type": "float32"}}}, "two registers"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        configure(tmp_path, 1, **settings)


def test_it_is_off_by_default_and_then_needs_no_library(tmp_path):
    configure(tmp_path, 1)
    code = (
        "import sys, threading, pathlib; from bearingd import config, modbus, signals;"
        "c = config.load_config(pathlib.Path(sys.argv[1])); modbus.Polling(signals.Signals(c, print)).start();"
        "print('pymodbus' in sys.modules, threading.active_count())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "bearingd.toml"], text=True)
    assert printed == "False 1\n"
