import pytest

from bearingd.config import AssetConfig
from bearingd.monitor.detectors.limits import Limits


@pytest.mark.parametrize(
    ("impact_g", "own", "over"),
    [
        (5.5, {}, (False, False)),
        (7, {}, (True, False)),
        (11, {}, (True, True)),
        (3.5, {"impact_warning_g": 3}, (True, False)),
        (5.5, {"impact_alarm_g": 5}, (True, True)),
    ],
)
def test_strikes_warn_at_the_advisory_level_and_alarm_at_the_next(impact_g, own, over):
    [symptom] = Limits(AssetConfig(name="pump", **own)).impacts({"x": impact_g}, 1480, has_strikes=True)
    assert (symptom.kind, symptom.warning_db > 0, symptom.alarm_db > 0) == ("bearing", *over)
