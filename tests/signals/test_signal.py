"""What a signal makes of a number, whichever protocol brought it."""

import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.config.signals import SignalConfig
from bearingd.messages import Operating
from bearingd.signals import KINDS, Signal, Signals
from tests.support.uplink import configure


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *((kind, value) for kind in KINDS for value in (math.inf, -math.inf, math.nan, 1e300)),
        ("speed", 65535),
        ("load", 65535),
        ("temperature", 3276.7),
        ("temperature", -273),
    ],
)
def test_an_infinite_or_absurd_value_is_unreadable(tmp_path, kind, value):
    changes = []
    signals = Signals(configure(tmp_path, 1, signals={kind: {"topic": "plc"}}), lambda *told: changes.append(told))
    (signal,) = signals
    signal.take(50)
    assert signals.operating("pump") != Operating()
    for _ in range(2):
        signal.take(value)
    assert signals.operating("pump") == Operating()
    assert [(asset, change.after) for asset, change in changes] == [("pump", "unreadable")]


def test_a_load_in_small_units_is_readable_with_a_load_step_to_match(tmp_path):
    signals = Signals(configure(tmp_path, 1, signals={"load": {"topic": "watts"}, "load_step": 15000}), print)
    next(iter(signals)).take(75000)
    assert signals.operating("pump").load == 75000


@given(st.floats(), st.floats(), st.floats(), st.none() | st.integers(0, 31))
def test_any_number_gives_a_possible_value_or_none(raw, scale, offset, bit):
    with suppress(ValueError):  # of the config
        signal = Signal("pump", "load", SignalConfig(scale=scale, offset=offset, bit=bit), (-9, 9), lambda *_: None)
        signal.take(raw)
        assert signal.value(0) is None or -9 <= signal.value(0) <= 9
