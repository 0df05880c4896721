"""What is news, and what goes into one message."""

from pathlib import Path

import msgspec
import pytest

from bearingd.config import load_config
from bearingd.daemon.troubles import observe
from bearingd.notify.ledger import Ledger
from tests.support.daemon import Daemon, serial_source
from tests.support.messages import finding, health

HOUR = 3600
MACHINES = {"nde": "pump", "de": "pump", "wet": "pump", "fan": "fan"}
WARNING = {"findings": (finding(severity="warning"),), "stage": 2, "fault": "outer_race"}
ALARM = {"findings": (finding(),), "stage": 3, "fault": "outer_race"}


class Plant:
    def __init__(self, folder):
        tables = [
            f'[[asset]]\nname = "{name}"\nmachine = "{of}"\nchannels = ["axial"]\n' for name, of in MACHINES.items()
        ]
        self.config = load_config(Daemon(folder, serial_source("absent") + "".join(tables)).config)
        self.ledger = Ledger()
        self.states = {name: {} for name in MACHINES}

    def run(self, seconds, down=False, **states):
        """The messages of that time, each as its troubles' assets, kinds and ranks. The ledger is saved and loaded."""
        self.states |= states
        observed = observe(self.config, [health(asset=name, **state) for name, state in self.states.items()])
        self.sent = []
        for _ in range(4):
            self.ledger.note(observed, seconds / 4, 60)
            for message in [] if down else self.ledger.due("mail"):
                self.sent.append([waiting.trouble for waiting in message])
                self.ledger.mark_sent(message, "mail", ["mail"])
        self.ledger = msgspec.json.decode(msgspec.json.encode(self.ledger), type=Ledger)
        return [[(each.asset, each.kind, each.rank) for each in message] for message in self.sent]


@pytest.fixture
def plant(tmp_path):
    return Plant(tmp_path)


def test_each_stage_is_told_once_and_a_new_bearings_damage_is_news_again(plant):
    assert plant.run(HOUR, fan={"stage": 0}) == []
    for state in ({"stage": 1}, WARNING, ALARM, ALARM | {"stage": 4}):
        assert plant.run(100 * HOUR, fan=state) == [[("fan", "bearing", state["stage"])]]
    assert plant.run(10, fan={"condition": "learning"}) == []
    assert plant.run(HOUR, fan=WARNING) == [[("fan", "bearing", 2)]]


def test_one_fault_that_shakes_three_bearings_is_one_message_however_late_they_feel_it(plant):
    felt = {"strongest_at": "wet"}
    assert plant.run(20, de=WARNING | felt) == []
    assert plant.run(HOUR, wet=WARNING | felt) == [[("wet", "bearing", 2), ("de", "bearing", 2)]]
    assert plant.run(HOUR, nde={"findings": (finding("vibration", "warning"),)}) == []
    assert plant.run(100 * HOUR, nde=WARNING | felt) == []


@pytest.mark.parametrize(
    "other",
    [
        WARNING | {"strongest_at": "de"},
        WARNING | {"strongest_at": "wet", "fault": "inner_race"},
        ALARM | {"strongest_at": "wet"},
        {"findings": (finding("unbalance", "warning"),)},
    ],
    ids=["stronger there", "another part", "worse", "another kind"],
)
def test_another_fault_on_the_same_machine_is_told(plant, other):
    plant.run(HOUR, wet=WARNING | {"strongest_at": "wet"})
    assert [[asset for asset, *_ in message] for message in plant.run(HOUR, de=other)] == [["de"]]


def test_a_flapping_sensor_is_told_once_and_again_only_after_a_quiet_shift(plant):
    loose = {"findings": (finding("sensor", "warning"),)}
    assert sum(len(plant.run(600, fan=state)) for _ in range(100) for state in (loose, {})) == 1
    plant.run(8 * HOUR)
    assert len(plant.run(600, fan=loose)) == 1


def test_a_failed_device_is_one_message_for_all_its_machines(plant):
    blind = {"findings": (finding("unwatched", "warning"),), "status": "no_data"}
    assert [len(message) for message in plant.run(HOUR, **dict.fromkeys(MACHINES, blind))] == [4]


def test_an_outage_ends_in_each_machines_newest_state_with_what_came_and_went(plant):
    plant.run(HOUR, down=True, wet=WARNING, fan={"findings": (finding("flow", "warning"),)})
    plant.run(100 * HOUR, down=True, wet=ALARM, fan={})
    assert plant.run(1) == [[("wet", "bearing", 3)], [("fan", "flow", 2)]]
    assert [message[0].ended for message in plant.sent] == [False, True]


def test_what_someone_has_acknowledged_is_told_only_when_it_worsens(plant):
    seen = ALARM | {"findings": (finding(acknowledged=True),)}
    assert plant.run(HOUR, fan=seen) == []
    assert plant.run(HOUR, fan=seen | {"stage": 4}) == [[("fan", "bearing", 4)]]


def test_the_first_format_opens(plant):
    """notify-1.json is never made again. In it the fan's alarm was sent, and the pump's warning waits."""
    plant.ledger = msgspec.json.decode(Path(__file__).with_name("notify-1.json").read_bytes(), type=Ledger)
    assert plant.run(HOUR, fan=ALARM, wet=WARNING) == [[("wet", "bearing", 2)]]
