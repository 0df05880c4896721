import csv

import pytest

from bearingd.messages import Command, iso_time
from bearingd.storage import History
from bearingd.storage.captures import list_captures
from bearingd.storage.export import export_captures
from bearingd.storage.lives import lives_of
from tests.storage.test_captures import save
from tests.support.messages import START_S, event
from tests.support.store import commit, running_store

DAY = 86400


def on(day, kind, after, reason="", **fields):
    return event(day, time=iso_time(START_S + day * DAY), kind=kind, after=after, reason=reason, **fields)


STARTED = on(0, "gateway", "started")
WARNED = [STARTED, on(40, "stage", "1"), on(60, "finding", "warning", "bearing: strikes"), on(61, "fault", "cage")]
ENDED = [*WARNED, on(70, "finding", None, "bearing: the finding has ended")]
UNBALANCED = [STARTED, on(60, "finding", "alarm", "unbalance: 9 mm/s"), on(60, "condition", "alarm")]


def lives(*events):
    return lives_of(events, lambda start_s, end_s: ((end_s - (start_s or START_S)) / 3600, None))


@pytest.mark.parametrize(
    ("events", "found", "verdict", "labels"),
    [
        (WARNED, "cage", "confirmed", ["normal", None, None, "cage", "cage"]),
        (WARNED, "inner_race", "other_part", ["normal", None, None, "inner_race", "inner_race"]),
        (WARNED[:3], "other", "confirmed", ["normal", None, None, None, None]),
        (WARNED, "nothing", "false_warning", ["normal"] * 5),
        (ENDED, "nothing", "false_warning", ["normal"] * 5),
        (ENDED, "cage", "missed", [None, None, None, None, "cage"]),
        (UNBALANCED, "cage", "missed", [None, None, None, None, "cage"]),
        (UNBALANCED, "nothing", "sound", ["normal"] * 5),
        (WARNED, None, None, [None] * 5),
    ],
)
def test_a_life_is_labelled_only_where_that_is_beyond_doubt(events, found, verdict, labels):
    (life,) = lives(*events, on(100, "command", "replaced", found=found))
    assert life.verdict == verdict
    assert [life.label(START_S + day * DAY) for day in (19, 21, 60, 62, 99.5)] == labels


def test_the_lead_counts_from_the_warning_and_not_from_its_alarm():
    (life,) = lives(*WARNED, on(90, "finding", "alarm", "bearing: more"), on(100, "command", "replaced"))
    assert (life.warned_s, life.lead_hours) == (START_S + 60 * DAY, 40 * 24)


def test_what_was_found_is_corrected_for_the_last_life_or_an_earlier_one():
    replaced = [on(day, "command", "replaced", found="cage") for day in (1, 2, 3)]
    corrections = [on(4, "command", "inspected", found="nothing"), on(5, "command", "inspected", found="other", life=1)]
    assert [life.found for life in lives(*replaced, *corrections)] == ["other", "cage", "nothing"]


@pytest.mark.parametrize(
    "fields",
    [{"command": "accept", "found": "cage"}, {"command": "inspected"}, {"command": "replaced", "life": 1}],
)
def test_a_slip_is_refused_rather_than_ignored(fields):
    with pytest.raises(ValueError, match="inspected"):
        Command("1", **fields)


def test_the_manifest_has_each_captures_asset_label_time_in_life_and_verdict(tmp_path):
    with running_store(tmp_path) as store:
        commit(store, [*WARNED, on(100, "command", "replaced", found="cage")])
    for day in (1, 50, 80, 103):
        save(tmp_path, "schedule", day * DAY, quota_bytes=1e9)
    export_captures(History(tmp_path), {"pump": None}, tmp_path / "out")
    columns = ("asset", "label", "days_since_fitted", "days_to_replacement", "found", "verdict")
    rows = csv.DictReader((tmp_path / "out/manifest.csv").read_text().splitlines())
    assert [[row[column] for column in columns] for row in rows] == [
        ["pump", "normal", "", "99.0", "cage", "confirmed"],
        ["pump", "", "", "50.0", "cage", "confirmed"],
        ["pump", "cage", "", "20.0", "cage", "confirmed"],
        ["pump", "", "3.0", "", "", ""],
    ]


def test_a_full_quota_leaves_captures_of_every_part_of_the_past(tmp_path):
    for day in range(200):
        save(tmp_path, "schedule", day * DAY, quota_bytes=2.1e6)
    days = [(capture.time_s - START_S) / DAY for capture in list_captures(tmp_path, "pump")]
    assert len(days) == 20
    assert days[-3:] == [197, 198, 199]
    assert {day // 50 for day in days} == {0, 1, 2, 3}
