import time
from types import SimpleNamespace

import numpy as np
import pytest

from bearingd.config import AssetConfig
from bearingd.config.gateway import StorageConfig
from bearingd.daemon.intake import Inlet
from bearingd.daemon.recorder import Recorder
from bearingd.samples import Block, Feed
from tests.support.page import BEARING, finding, message


def recorder_of(folder, saved, inlet, rpm=1480, capture_mb=1000, channels=("v",)):
    writer = SimpleNamespace(has_room=lambda count: True, save=saved.append)
    config = SimpleNamespace(state_dir=folder, storage=StorageConfig(capture_mb=capture_mb))
    devices = [(Feed(channels, inlet.rate_hz, (1.0,) * len(channels)), inlet)]
    return Recorder(AssetConfig(name="pump", rpm=rpm), (BEARING,), devices, writer, config)


def give(inlet, seconds, channels=1):
    first = inlet.sample or 0
    list(inlet.seconds([Block(first, np.ones((seconds * inlet.rate_hz, channels), "f4"))], time.monotonic() + 600))


def captures_of(messages, folder):
    """Each capture, with the number of the message at which it was taken."""
    saved, inlet = [], Inlet(0, [0], 4000)
    recorder = recorder_of(folder, saved, inlet)
    taken = []
    for number, health in enumerate(messages):
        give(inlet, 1)
        recorder.note(health, 1.0)
        taken += [(number, capture.phase, capture.reason) for capture in saved[len(taken) :]]
    assert all(capture.bearings == (BEARING,) for capture in saved)
    return taken


@pytest.mark.parametrize(
    ("rpm", "rate", "channels", "capture_mb", "seconds"),
    [
        (1480, 4000, 1, 1000, 4),
        (101, 4000, 1, 1000, 36),
        (12, 4000, 1, 1000, 120),
        (101, 52000, 8, 1000, 19),
        (101, 4000, 1, 3.2, 10),
        (101, 4000, 1, 0.1, 4),
    ],
)
def test_a_capture_holds_sixty_turns_as_far_as_memory_and_the_quota_allow(
    tmp_path, rpm, rate, channels, capture_mb, seconds
):
    saved, inlet = [], Inlet(0, range(channels), rate)
    recorder = recorder_of(tmp_path, saved, inlet, (10, 1500), capture_mb, tuple("abcdefgh"[:channels]))
    recorder.note(message(rpm=rpm), 1.0)
    give(inlet, seconds + 3, channels)
    assert recorder.save("command")
    assert (saved[0].samples.shape, saved[0].rpm_range) == ((channels, seconds * rate), (10, 1500))
    assert inlet.recent(4).shape[1] == 4 * rate
    recorder.note(message(rpm=1480), 1.0)
    give(inlet, 1, channels)
    assert inlet.recent().shape[1] == 4 * rate


def test_a_finding_is_captured_before_and_after_also_under_a_worse_one_and_not_as_it_eases(tmp_path):
    unbalance = finding("unbalance", "alarm")
    both = message(unbalance, finding("bearing", "warning"))
    eased = message(finding("unbalance", "warning"), finding("bearing", "warning"))
    assert captures_of([message(unbalance), *[both] * 6, *[eased] * 6], tmp_path) == [
        (1, "before", "warning"),
        (5, "after", "warning"),
    ]


def test_the_commissioning_capture_waits_for_four_seconds_of_running(tmp_path):
    messages = [message(hi=None), message(), message(status="stopped"), *[message()] * 6]
    assert captures_of(messages, tmp_path) == [(6, "", "commissioning")]


def test_a_bearings_finding_is_captured_again_as_it_ages(tmp_path):
    warned = message(warning := finding("bearing", "warning"), time=warning.since)
    taken = captures_of([message(), *[warned] * 300], tmp_path)
    assert [number for number, phase, _ in taken if phase == "during"] == [31, 91, 271]
