"""bearingd in a guest, as an administrator and a subscriber see it."""

import json
import shlex

from tests.support.bearing import FAILING, SOUND, Bearing
from tests.support.daemon import asset, serial_source

RATE_HZ = 10000
HEALTH = "bearingd/gateway/pump/health"


def bearing(damage=SOUND):
    return Bearing(damage, RATE_HZ, channels=1)


def until(guest, ask, wanted=bool, seconds=120):
    """The first answer that is wanted."""
    deadline = guest.clock_s + seconds
    while not wanted(answer := ask()):
        assert guest.clock_s < deadline, f"after {seconds} s: {answer}\n{guest.run('journalctl -u bearingd -n 40')}"
        guest.run("sleep 1")
    return answer


def message(guest, topic, *options):
    status, text = guest.attempt(shlex.join(["mosquitto_sub", "-t", topic, "-C", "1", "-W", "5", *options]))
    return None if status else text


def health(guest, seconds=120, **wanted):
    """The next live message with these values. `-R` leaves out the retained one, which may be from before."""
    wanted = {"status": "running", "historical": False} | wanted

    def ask():
        return json.loads(message(guest, HEALTH, "-R") or "{}")

    return until(guest, ask, lambda found: wanted.items() <= found.items(), seconds)


def unit(guest, name):
    return guest.run(f"systemctl show bearingd --value --property={name}")


def port(guest):
    return until(guest, lambda: guest.run("find /dev -path '/dev/serial/by-id/*'"))


def install(guest):
    guest.run("cd /mnt/pack && sh install.sh")


def commission(guest):
    """Up to a first baseline."""
    tables = serial_source(port(guest), ("vertical",), RATE_HZ) + asset(learn_seconds=20)
    config = f'state_dir = "/var/lib/bearingd"\n[mqtt]\nhost = "127.0.0.1"\n{tables}'
    guest.run(f"echo {shlex.quote(config)} >/etc/bearingd/bearingd.toml")
    guest.run("systemctl start bearingd")
    health(guest, condition="ok", baseline="provisional")


def damage(guest):
    guest.bearing.damage = FAILING
    return health(guest, 600, condition="alarm", fault="outer_race")
