"""Files in a folder and bursts on a port, through the whole daemon."""

import os
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from bearingd.analysis import Analysis
from bearingd.cli import main
from bearingd.config import load_config
from bearingd.daemon.control import Request, ask
from bearingd.daemon.gateway import Gateway
from bearingd.errors import ConfigError
from bearingd.messages import Command, Health, unix_time
from bearingd.monitor.network import load_models
from bearingd.recordings import ReadOptions, open_recording
from bearingd.storage import History
from bearingd.storage.store import Store
from tests.support import wait_for
from tests.support.bearing import FAILING, SOUND, vibration
from tests.support.daemon import START_S, Daemon, asset, serial_source
from tests.support.devices import Pty, as_frames

RATE, FIRST_S = 10000, 1_700_000_000


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name, seconds in {"SCAN_S": 0.02, "STILL_S": 0.2, "PATIENCE_S": 1.5}.items():
        monkeypatch.setattr(f"bearingd.sources.folder.{name}", seconds)
    monkeypatch.setattr("bearingd.daemon.snapshots.REPEAT_S", 0.3)


def folder_daemon(tmp_path, rate=RATE, interval_s=600, table=None, channels=("x",), pattern=""):
    (tmp_path / "in").mkdir()
    source = f'type = "folder"\npath = "in/{pattern}"\nrate = {rate}\nchannels = {list(channels)}'
    return Daemon(tmp_path, f"[[source]]\n{source}\ninterval_seconds = {interval_s}\n{table or asset()}")


def snapshot(number, damage=SOUND, channels=1):
    return vibration(damage, RATE, channels)[number % 20 * RATE :][:RATE]


def path_of(daemon, number, suffix=".npy"):
    name = time.strftime("%Y%m%dT%H%M%S", time.gmtime(FIRST_S + 600 * number))
    return daemon.config.parent / "in" / f"{name}{suffix}"


def drop(daemon, number, damage=SOUND):
    np.save(path_of(daemon, number), snapshot(number, damage))


@contextmanager
def running(daemon):
    gateway, ready = Gateway(load_config(daemon.config), lambda: load_config(daemon.config)), threading.Event()
    thread = threading.Thread(target=gateway.run, args=(ready.set,))
    thread.start()
    try:
        assert ready.wait(START_S)
        yield gateway
    finally:
        gateway.stop()
        thread.join()


def latest(gateway, condition):
    return wait_for(lambda: next(filter(condition, gateway.latest()), None))


def until_judged(gateway, number):
    return latest(gateway, lambda health: unix_time(health.assessed_at or "1970-01-01") > FIRST_S + 600 * number)


def published(daemon):
    messages = (entry.message for entry in Store(daemon.state_dir, 10**5).pending(0, 10**5))
    return [message for message in messages if isinstance(message, Health)]


def judged(daemon):
    """The messages of the snapshots themselves, without their repeats."""
    return [health for health in published(daemon) if unix_time(health.time) < time.time() - 86400]


def test_a_real_bearings_life_dropped_file_by_file_gives_what_analyze_gives(tmp_path, real_data):
    life = np.load(real_data / "runs/ims_2_1.npy", mmap_mode="r")
    orders = "orders = {bpfo = 7.0921, bpfi = 8.9079, bsf = 4.1975, ftf = 0.4433}"
    daemon = folder_daemon(tmp_path, 20480, channels=["ch1"], table=f'[[asset]]\nname = "pump"\nrpm = 2000\n{orders}')
    chosen = [*range(0, 960, 26), 972, 976, 980]
    with running(daemon) as gateway:
        for number, row in enumerate(chosen):
            np.save(path_of(daemon, number), life[row])
            time.sleep(0.25 if number % 10 == 0 else 0.01)
        latest(gateway, lambda health: health.sample == len(chosen) * 20480)
    recording = open_recording(tmp_path / "in", ReadOptions(rate_hz=20480))
    offline = [step.health for step in Analysis(recording, load_config(daemon.config).assets[0], load_models())]
    assert [replace(health, epoch="", seq=0) for health in judged(daemon)] == [
        replace(health, epoch="", seq=0) for health in offline
    ]
    assert (len(offline), offline[-1].condition) == (len(chosen), "alarm")
    assert {"before", "after"} <= {capture.phase for capture in History(daemon.state_dir).captures("pump")}


def test_a_half_written_repeated_late_or_bad_file_loses_nothing_and_stops_nothing(tmp_path):
    daemon, folder = folder_daemon(tmp_path), tmp_path / "in"
    lines = [f"{value:.4f}\n" for value in snapshot(2)[:, 0]]
    with running(daemon) as gateway:
        drop(daemon, 1)
        until_judged(gateway, 1)
        with path_of(daemon, 2, ".csv").open("w") as upload:
            upload.writelines(lines[:4000])
            upload.flush()
            drop(daemon, 3)
            time.sleep(0.5)
            upload.writelines(lines[4000:])
        until_judged(gateway, 3)
        (folder / "copy.npy").write_bytes(path_of(daemon, 3).read_bytes())
        drop(daemon, 0, FAILING)
        path_of(daemon, 4).write_bytes(b"\x93NUMPY torn")
        (folder / os.fsdecode(b"caf\xe9\n.txt")).write_text("Route 7, walked on Monday")
        (folder / "next.npy.part").write_text("unfinished")
        np.savetxt(path_of(daemon, 5, ".csv"), snapshot(5), header="Sample rate: 2560 Hz\nx")
        drop(daemon, 6)
        until_judged(gateway, 6)
        wait_for(lambda: len(daemon.events(kind="file")) == 4)
    assert [unix_time(health.time) - FIRST_S for health in judged(daemon)] == [601, 1201, 1801, 3601]
    assert not any(health.findings for health in published(daemon))
    reasons = " | ".join(event.reason for event in daemon.events(kind="file"))
    for words in ("older than the last snapshot", path_of(daemon, 4).name, "caf??.txt", "at 2560 Hz"):
        assert words in reasons
    trend = History(daemon.state_dir).trend("pump", FIRST_S - 600, FIRST_S + 900)
    late, sound = (point for point in trend if point.rms_g)
    assert late.rms_g > 2 * sound.rms_g
    assert len(list(folder.iterdir())) == 10


def test_between_files_the_verdict_is_repeated_through_commands_a_reload_and_a_restart(tmp_path):
    daemon = folder_daemon(tmp_path, table=asset(extra='tag = "P-107"\nimpact_alarm_g = 6'))
    for number in range(12):
        drop(daemon, number, FAILING if number > 2 else SOUND)
    (tmp_path / "in/readme.txt").write_text("Route 7")
    with running(daemon) as gateway:
        raised = until_judged(gateway, 11)
        assert (raised.condition, raised.fault) == ("alarm", "outer_race")
        wait_for(lambda: daemon.events(kind="file"))
        ask(daemon.state_dir, Request("pump", Command("1", "acknowledge", name="Ada")))
        ask(daemon.state_dir, Request("pump", Command("2", "maintenance", seconds=1)))
        latest(gateway, lambda health: health.maintenance and health.findings[0].acknowledged)
        daemon.edit("rpm = 1800", "rpm = 1800\nalarm_hi = 0.69")
        gateway.reload()
        assert gateway.inspect("pump").waveforms["x"][1].shape == (RATE,)
    with running(daemon) as gateway:
        held = latest(gateway, lambda health: not health.maintenance)
        assert (held.status, held.condition, held.fault, held.hi) == ("running", "alarm", "outer_race", raised.hi)
        assert (held.findings[0].acknowledged, held.channels) == (True, raised.channels)
        assert time.time() - unix_time(held.time) < 10
        drop(daemon, 12, FAILING)
        until_judged(gateway, 12)
    assert len(judged(daemon)) == 13
    assert [event.tag for event in daemon.events(kind="file")] == ["P-107"]
    messages = published(daemon)
    assert [health.seq for health in messages] == list(range(1, len(messages) + 1))
    assert {health.status for health in messages} == {"running"}


def test_a_date_in_the_future_and_swapped_columns_upset_no_later_file(tmp_path):
    daemon = folder_daemon(tmp_path, channels=("x", "y"), pattern="PUMP_*.csv")
    (tmp_path / "in/fan_1.csv").write_text("another source's")
    with running(daemon) as gateway:
        for number, (name, header) in enumerate([("pump_20990101T000000", "a,b"), ("pump_undated", "b,a")]):
            gains = [{"a": 1, "b": 3}[column] for column in header.split(",")]
            np.savetxt(tmp_path / f"in/{name}.csv", snapshot(number) * gains, "%.4f", ",", header=header, comments="")
            health = latest(gateway, lambda health, number=number: health.sample == (number + 1) * RATE)
            assert health.channels["y"].rms_g == pytest.approx(3 * health.channels["x"].rms_g, rel=0.01)
            assert abs(unix_time(health.assessed_at) - time.time()) < 60
    assert not daemon.events(kind="file")


def test_bursts_are_late_only_when_one_is_overdue(tmp_path):
    pty = Pty(tmp_path / "tty")
    pty.plug()
    daemon = Daemon(tmp_path, serial_source(pty.path, ["x"], RATE, "interval_seconds = 1") + asset())
    with running(daemon) as gateway:
        wait_for(lambda: gateway._shared.links[0].is_open)
        for number in range(2):
            frames = as_frames(np.rint(1000 * snapshot(number)[:6400]).astype(np.int16), rate=RATE)
            while frames:
                frames = frames[os.write(pty.master, frames) :]
            last = latest(gateway, lambda health, number=number: health.sample == (number + 1) * 6400)
        late = latest(gateway, lambda health: health.status == "no_data" and "overdue" in health.reason)
    pty.unplug()
    messages = published(daemon)
    statuses = [health.status for health in messages]
    assert statuses == sorted(statuses, reverse=True)
    assert unix_time(messages[statuses.index("no_data")].time) - unix_time(last.assessed_at) >= 3.4
    assert (late.lost_samples, late.assessed_at) == (0, last.assessed_at)


def test_check_reads_a_folders_newest_file(tmp_path):
    daemon = folder_daemon(tmp_path)

    def check():
        return CliRunner().invoke(main, ["check", "--config", str(daemon.config)], catch_exceptions=False).output

    assert "no file is there yet" in check()
    drop(daemon, 0)
    assert f"read {path_of(daemon, 0).name}" in check()
    (tmp_path / "in").rename(tmp_path / "gone")
    assert "cannot list" in check()


def test_an_asset_cannot_mix_snapshots_with_another_source(tmp_path):
    daemon = folder_daemon(tmp_path, table=serial_source("/dev/null") + asset())
    with pytest.raises(ConfigError, match="can have no other source"):
        Gateway(load_config(daemon.config), list).run(list)
