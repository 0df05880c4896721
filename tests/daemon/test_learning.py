"""From two gateways' findings to a model that one of them runs."""

from dataclasses import replace

import joblib
from click.testing import CliRunner

from bearingd.cli import main
from bearingd.simulator import Damage, Machine, Simulator
from bearingd.storage import History
from bearingd_training.cli import main as train
from tests.support import wait_for
from tests.support.bearing import SOUND, WORN, Bearing, plugged
from tests.support.daemon import Daemon, asset, serial_source

BESIDE_A_WORN_NEIGHBOUR = replace(Machine(), rate_hz=8000, channels=1, neighbour=2.0)


class Fan:
    rate = 8000

    def __init__(self):
        self.damage, self._simulator = SOUND, Simulator(BESIDE_A_WORN_NEIGHBOUR, 0)

    def read(self, samples):
        return self._simulator.read(samples, self.damage)


def run(command, *words):
    done = CliRunner().invoke(command, list(map(str, words)))
    assert done.exit_code == 0, done.output
    return done.stdout


def is_warned(health):
    return any(finding.kind == "bearing" for finding in health.findings)


def test_a_false_warning_is_taught_away_and_a_real_defect_is_still_named(tmp_path):
    pump, fan = Bearing(), Fan()
    with plugged(pump, 10) as at_pump, plugged(fan, 15) as at_fan:
        hall = Daemon(tmp_path / "hall", serial_source(at_pump.device, rate=10000) + asset(), name="hall")
        yard = Daemon(tmp_path / "yard", serial_source(at_fan.device, ["v"], 8000) + asset("fan"), name="yard")
        with hall, yard:
            hall.health(lambda h: h.condition == "ok" and h.seq > 20)
            pump.damage = WORN
            for daemon, name, found in ((yard, "fan", "nothing"), (hall, "pump", "outer_race")):
                history = History(daemon.state_dir)
                wait_for(lambda: any(each.phase == "during" for each in history.captures(name)), 60)  # noqa: B023
                run(main, "command", name, "replaced", "--found", found, "--config", daemon.config)
                wait_for(lambda: history.lives(name))  # noqa: B023
                run(main, "backup", tmp_path / f"{name}.zip", "--config", daemon.config)
            assert [history.lives("pump")[0].verdict, History(yard.state_dir).lives("fan")[0].verdict] == [
                "confirmed",
                "false_warning",
            ]
            hall.kill()
            assert yard.health(is_warned).fault == "unidentified"  # the new bearing is blamed as the old one was

            with joblib.parallel_config(backend="sequential"):
                backups = (tmp_path / "pump.zip", tmp_path / "fan.zip")
                table = run(train, "learn", *backups, "-o", tmp_path / "site", "--machines", 10, "--epochs", 10)
            assert all(words in table for words in ("Assets left out, damaged", "Harmless on fan of yard"))
            assert "The candidate is better" in (tmp_path / "site.html").read_text()

            assert is_warned(yard.health())
            yard.edit('name = "fan"', 'name = "fan"\nmodel = "../site"')
            yard.reload()
            cleared = yard.health(lambda h: h.condition == "ok")
            warnings = len(yard.events("fan", "finding"))
            later = yard.health(lambda h: h.seq > cleared.seq + 60 and h.fault == "normal")
            assert later.condition == "ok"
            assert all(event.after is None for event in yard.events("fan", "finding")[warnings:])

            fan.damage = Damage("inner_race", 0.55)
            assert is_warned(yard.health(lambda h: h.fault == "inner_race" and h.findings))
