"""What the plant does to devices, against a real process."""

import os
import random
import time
import tty

import numpy as np

from tests.support import wait_for
from tests.support.bearing import Bearing, plugged
from tests.support.daemon import Daemon, asset, serial_source


def no_bearing_event(daemon, name="pump"):
    """A dead channel among live ones is a finding, but of the sensor alone."""
    return all(event.reason.startswith("sensor") for event in daemon.events(name, "finding"))


def test_a_device_absent_at_boot_then_unplugged_then_rebooted_disturbs_no_other(tmp_path):
    port = tmp_path / "by-id"
    with plugged(Bearing(channels=1), speed=3) as steady:
        tables = serial_source(port, rate=10000) + serial_source(steady.device, ["fan"], 10000)
        tables += asset("pump", 'channels = ["vertical", "horizontal"]') + asset("fan", 'channels = ["fan"]')
        tables += asset("both", 'channels = ["axial", "fan"]')
        with Daemon(tmp_path, tables) as daemon:
            absent = daemon.health(lambda h: str(port) in h.reason, "pump")
            assert (absent.status, absent.hi, absent.channels["vertical"].rms_g) == ("no_data", None, None)
            with plugged(Bearing(), speed=3, link=port, first_sample=10**9):
                before = daemon.health(lambda h: h.condition == "ok", "pump")
            gone = daemon.health(lambda h: h.status == "no_data", "pump")
            assert (gone.condition, gone.hi is None) == ("ok", False)
            half = daemon.health(lambda h: h.channels["axial"].quality == "no_data" and h.status == "running", "both")
            assert half.channels["fan"].quality == "good"
            with plugged(Bearing(), speed=3, link=port):
                back = daemon.health(lambda h: h.status == "running" and h.seq > gone.seq + 8, "pump")
                assert (back.condition, back.sample < before.sample, back.lost_samples) == ("ok", True, 0)
            assert daemon.health(name="fan").lost_samples == 0
            assert all(no_bearing_event(daemon, name) for name in ("pump", "fan", "both"))
            assert not [e for e in daemon.events("fan") if e.after == "no_data"]


def test_a_silent_device_and_then_one_at_the_wrong_rate_are_each_named(tmp_path):
    port, (master, slave) = tmp_path / "by-id", os.openpty()
    port.symlink_to(os.ttyname(slave))
    with Daemon(tmp_path, serial_source(port) + asset()) as daemon:
        daemon.health(lambda h: h.status == "no_data")
        wait_for(lambda: daemon.status()[0].sources[0].status == "silent")
        port.unlink()
        os.close(master)
        os.close(slave)
        with plugged(Bearing(), link=port):
            wrong = daemon.health(lambda h: h.status == "sensor_fault")
            assert ("10000" in wrong.reason, "25600" in wrong.reason) == (True, True)


def test_garbage_on_a_link_with_no_checksum_is_a_sensor_fault_and_no_alarm(tmp_path):
    (master, slave), bearing, rng = os.openpty(), Bearing(), random.Random(0)
    tty.setraw(slave)
    packets = 'format = "packet"\nsync = "AA 55"\nsamples_per_packet = 50'

    def send_until(payload, condition):
        started, sent = time.monotonic(), 0

        def step():
            nonlocal sent
            while sent < 200 * (time.monotonic() - started):  # at its stated rate, or it would not be judged
                os.write(master, b"\xaa\x55" + payload())
                sent += 1
            return any(map(condition, daemon.status()[1]))

        wait_for(step, 90)

    with Daemon(tmp_path, serial_source(os.ttyname(slave), rate=10000, extra=packets) + asset()) as daemon:
        send_until(lambda: np.rint(bearing.read(50) * 1000).astype("<i2").tobytes(), lambda h: h.condition == "ok")
        for size in (300, 211):  # whole packets of noise, then a broken rhythm
            seq = daemon.health().seq
            send_until(lambda: rng.randbytes(size), lambda h: h.status == "sensor_fault" and h.seq > seq + 4)  # noqa: B023
        assert {finding.kind for finding in daemon.health().findings} <= {"sensor"}
        assert no_bearing_event(daemon)
