"""What is tried on a booted gateway, in order. Each step starts from where the last one left it."""

import json
from itertools import pairwise

from tests.system import service
from tests.system.service import HEALTH, health, unit, until

MAIN_PID = "$(systemctl show bearingd --value --property=MainPID)"
UNWATCHED_S = 30  # enough for a restart, and too little to compile in


def the_pack_installs_and_a_sound_bearing_is_ok(guest):
    assert guest.run("ls /sys/class/net") == "lo"
    service.install(guest)
    service.commission(guest)
    guest.run("bearingd check")
    guest.run("systemctl reload bearingd")
    assert health(guest, condition="ok")["lost_samples"] == 0


def the_service_is_sandboxed(guest):
    status = dict(line.split(":\t") for line in guest.run(f"cat /proc/{MAIN_PID}/status").splitlines())
    assert set(status["Uid"].split()) == {guest.run("id -u bearingd")}
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    folders = "/etc/bearingd /opt/bearingd /root /var/lib /var/lib/bearingd /var/cache/bearingd"
    writable = guest.run(f"nsenter --mount --target {MAIN_PID} find {folders} -maxdepth 0 -writable")  # even for root
    assert writable.split() == ["/var/lib/bearingd", "/var/cache/bearingd"]


def the_udev_rule_marks_the_adapter(guest):
    """It was plugged in before the rule was there."""
    assert "ID_MM_DEVICE_IGNORE=1" in guest.run(f"udevadm info --query=property {service.port(guest)}").split()
    assert guest.run(f"stat -Lc '%G %a' {service.port(guest)}") == "dialout 660"


def a_defect_reaches_mqtt(guest):
    service.damage(guest)


def unplugging_is_told_and_replugging_resumes(guest):
    process = unit(guest, "MainPID")
    guest.unplug()
    health(guest, status="no_data", condition="alarm")
    guest.plug()
    health(guest, condition="alarm")
    assert unit(guest, "MainPID") == process


def the_watchdog_restarts_a_frozen_daemon(guest):
    assert unit(guest, "NRestarts") == "0"
    guest.run(f"kill -STOP {MAIN_PID}")
    until(guest, lambda: unit(guest, "NRestarts") == "1")
    assert "Watchdog timeout" in guest.run("journalctl -u bearingd")
    assert health(guest)["condition"] == "alarm"


def the_alarm_outlives_a_power_cut(guest):
    before = health(guest, condition="alarm")
    guest.cut_power()
    guest.boot()
    after = health(guest)
    assert (after["condition"], after["fault"]) == ("alarm", "outer_race")
    assert after["epoch"] != before["epoch"] or after["seq"] > before["seq"]
    assert "compiling" not in guest.run("journalctl --boot -u bearingd")


def an_upgrade_keeps_the_alarm_and_barely_stops_watching(guest):
    before = health(guest, condition="alarm")
    guest.run(f"systemd-run --unit=listener sh -c \"mosquitto_sub -R -t {HEALTH} -F '%U %p' >/run/heard\"")
    release = guest.run("readlink /opt/bearingd/current")
    service.install(guest)
    assert release not in guest.run(f"cat /proc/{MAIN_PID}/cmdline")
    upgraded = health(guest)
    until(guest, lambda: health(guest)["seq"] > upgraded["seq"] + 90)  # longer than an alarm takes to clear

    lines = [line.split(" ", 1) for line in guest.run("systemctl stop listener && cat /run/heard").splitlines()]
    heard = [(float(time), json.loads(body)) for time, body in lines]
    assert {(body["condition"], body["epoch"]) for _, body in heard} == {("alarm", before["epoch"])}
    assert heard[-1][1]["fault"] == "outer_race"
    numbers = {body["seq"] for _, body in heard}
    assert numbers == set(range(min(numbers), max(numbers) + 1))
    assert "compiling" not in guest.run("journalctl --boot -u bearingd")
    watched = [time for time, body in heard if body["status"] == "running" and not body["historical"]]
    gap_s = max(later - earlier for earlier, later in pairwise(watched))
    print(f"  unwatched for {gap_s:.0f} s")
    assert gap_s < UNWATCHED_S


INSTALL = (
    the_pack_installs_and_a_sound_bearing_is_ok,
    the_service_is_sandboxed,
    the_udev_rule_marks_the_adapter,
    a_defect_reaches_mqtt,
    unplugging_is_told_and_replugging_resumes,
    the_watchdog_restarts_a_frozen_daemon,
    the_alarm_outlives_a_power_cut,
)
UPGRADE = (an_upgrade_keeps_the_alarm_and_barely_stops_watching, the_service_is_sandboxed)
