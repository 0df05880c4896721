import csv
import io
from contextlib import closing
from itertools import pairwise

import pytest

from bearingd.errors import UserError
from bearingd.messages import ChannelReading, Finding, iso_time
from bearingd.storage import History, events, trend
from bearingd.storage.database import MAIN, connect, reading_store
from bearingd.storage.export import write_events_csv, write_history_csv
from bearingd.storage.trend import TrendWriter, prune_trend
from tests.support.messages import START_S, event, health
from tests.support.store import commit, running_store

DAY = 86400


def record(state_dir, messages, length_s=1.0):
    with closing(connect(state_dir / MAIN)) as db, db:
        writer = TrendWriter("pump")
        for message in messages:
            writer.add(db, message, length_s)
        writer.flush(db)
        prune_trend(db, "pump")
    return History(state_dir)


def watched(points):
    return [point for point in points if point.status == "running"]


def exported(stored):
    write_history_csv(stored, "pump", file := io.StringIO())
    return list(csv.DictReader(io.StringIO(file.getvalue())))


def test_a_point_keeps_the_worst_of_its_stretch_and_ignores_a_stopped_machine(tmp_path):
    messages = [
        health(0, rms_g=0.2),
        health(1, rms_g=0.5, condition="warning", hi=0.4),
        health(2, rms_g=9.0, status="stopped"),
        health(3, rms_g=0.3, fault="outer_race"),
    ]
    (point,) = record(tmp_path, messages).trend("pump", START_S, START_S + 60)
    assert (point.condition, point.hi, point.rms_g, point.fault) == ("warning", 0.4, 0.5, "outer_race")
    assert (point.length_s, point.running_share) == (10, 0.75)
    assert (point.status, point.watched_share, point.unwatched) == ("running", 0.3, "stopped")


def test_a_point_has_the_highest_stage_and_no_held_all_clear(tmp_path):
    messages = [
        health(0, stage=3, doubling_days=9.0),
        health(1, stage=2, doubling_days=4.0),
        health(10, stage=0, status="no_data"),
        health(20, stage=2, doubling_days=4.0, status="stopped"),
    ]
    stored = record(tmp_path, messages)
    assert [(row["stage"], row["doubling_days"]) for row in exported(stored)] == [("3", "4.0"), ("", ""), ("2", "")]
    with reading_store(tmp_path) as db:
        ((_, minute),) = trend.read_summaries(db, "pump", 60, 0, START_S + 60)
    assert (minute.stage, minute.doubling_days) == (3, 4.0)


UNJUDGED = (Finding(kind="unwatched", severity="warning", since="", reason=""),)


@pytest.mark.parametrize(
    ("message", "status", "condition"),
    [
        ({"status": "stopped"}, "stopped", ""),
        ({"status": "sensor_fault"}, "sensor_fault", ""),
        ({"status": "no_data", "condition": "learning"}, "no_data", ""),
        ({"maintenance": True}, "maintenance", ""),
        ({"status": "stopped", "condition": "alarm"}, "stopped", "alarm"),
        ({"findings": UNJUDGED, "condition": "warning"}, "unwatched", "warning"),
    ],
)
def test_unwatched_time_has_a_status_and_is_never_ok(tmp_path, message, status, condition):
    messages = [*map(health, range(10)), *(health(n, hi=0.0, **message) for n in range(10, 20)), health(95)]
    rows = exported(record(tmp_path, messages))
    assert [(row["status"], row["condition"], row["hi"], row["length_s"]) for row in rows] == [
        ("running", "ok", "0.03", "10"),
        (status, condition, "", "10"),
        ("offline", "", "", "70"),
        ("running", "ok", "0.03", "10"),
    ]


def test_each_channels_highest_levels_and_the_temperature_are_kept_at_every_step(tmp_path):
    def message(n):
        orders = {"velocity_1x_mm_s": n % 7 + 0.5, "velocity_2x_mm_s": 0.25, "impact_g": 3.5, "bpfo_g": n / 1000}
        channels = {
            "=v": ChannelReading(0, 0.3, 1, 3, 9, "good", **orders),
            "h": ChannelReading(0, 9, 9, 9, 9, "stuck"),
        }
        return health(n, channels=channels, temperature_c=-20.0 - n)

    stored = record(tmp_path, map(message, range(130)))
    first = exported(stored)[0]
    assert (first["temperature_c"], first["'=v/velocity_1x_mm_s"], first["'=v/bpfi_g"]) == ("-20.0", "6.5", "")
    with reading_store(tmp_path) as db:
        for step_s in trend.STEPS_S[2:]:
            ((_, summary),) = trend.read_summaries(db, "pump", step_s, 0, 2 * START_S)
            assert summary.channels == {"=v": (0.3, 1, 9, 6.5, 0.25, 3.5, 0.129, None, None, None)}
            assert (summary.temperature_c, summary.rms_g) == (-20, 0.3)


def test_routine_stops_crowd_nothing_out_of_a_list_or_the_store(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "EVENTS_KEPT", 10)
    monkeypatch.setattr(events, "PRUNE_ABOVE", 12)
    old = [event(1), event(2, kind="command", before=None, after="accept"), event(3, before="alarm", after=None)]
    old.append(event(4, kind="fault", before="unknown", after="normal"))
    stops = [event(n, kind="status", before=None, after=("running", "stopped")[n % 2]) for n in range(5, 300)]
    assert events.most_important(old + stops, 3) == old[:3]
    with running_store(tmp_path) as store:
        store.submit("pump", old + stops, reading=(health(), 1.0))
    assert History(tmp_path).events("pump") == events.most_important(old + stops, 10) == old + stops[-6:]
    assert History(tmp_path).last_event("pump", "command") == old[1]
    assert History(tmp_path / "none").last_event("pump", "command") is None


def test_past_lives_say_how_long_each_bearing_ran_and_how_it_ended(tmp_path):
    def at(hour, **changes):
        return event(hour, time=iso_time(START_S + 3600 * hour), **changes)

    replaced = {"kind": "command", "before": None, "after": "replaced"}
    stored = record(tmp_path, [health(n, START_S + 3600 * n, hi=n % 10 / 10) for n in range(20)], 3600)
    with running_store(tmp_path) as store:
        store.submit("pump", [at(8, after="alarm"), at(9, kind="fault", after="cage"), at(10, **replaced, reason="a")])
        store.submit("pump", [at(11, after="ok"), at(13, **replaced, reason="b")])
    assert [life[:7] for life in stored.lives("pump")] == [
        (None, START_S + 36000, 10, "alarm", "cage", 0.9, "a"),
        (START_S + 36000, START_S + 46800, 3, "ok", None, 0.2, "b"),
    ]


def test_old_history_survives_at_falling_resolution_in_bounded_space(tmp_path, monkeypatch):
    monkeypatch.setattr(trend, "POINTS_KEPT", 200)
    hours = 24 * 40
    stored = record(tmp_path, (health(n, START_S + 3600 * n, hi=n / hours) for n in range(hours)), 3600)
    end_s = START_S + 3600 * hours
    assert {point.length_s for point in watched(stored.trend("pump", end_s - DAY, end_s))} == {10}
    year = stored.trend("pump", end_s - 365 * DAY, end_s)
    assert {point.length_s for point in year} == {6 * 3600}
    assert year[0].hi < 0.01 < 0.99 < year[-1].hi
    whole = list(stored.whole_trend("pump"))
    assert (whole[0].length_s, whole[-1].length_s, whole[0].time_s <= START_S) == (6 * 3600, 10, True)
    assert all(a.time_s + a.length_s == b.time_s for a, b in pairwise(whole))
    assert all(a.hi < b.hi for a, b in pairwise(watched(whole)))
    with reading_store(tmp_path) as db:
        assert db.execute("SELECT count(*) FROM levels").fetchone()[0] <= 3 * 200 * len(trend.STEPS_S)


@pytest.mark.parametrize("boot_s", [0, START_S + 30])
def test_a_clock_that_boots_in_the_past_does_not_write_over_history(tmp_path, boot_s):
    before = record(tmp_path, [health(n, hi=0.1) for n in range(120)]).trend("pump", 0, 2 * START_S)
    unsynced = [health(n, boot_s + n, hi=0.5, clock_synced=False) for n in range(40)]
    synced = [health(n, START_S + DAY + n, hi=0.6) for n in range(20)]
    after = record(tmp_path, unsynced + synced).trend("pump", 0, 2 * START_S)
    assert after[: len(before)] == before
    assert [point.hi for point in watched(after[len(before) :])] == [0.5] * 5 + [0.6] * 2


def test_a_clock_that_leaps_decades_ahead_erases_nothing(tmp_path):
    record(tmp_path, map(health, range(60)))
    stored = record(tmp_path, [health(60, START_S + 40 * 365 * DAY), *map(health, range(61, 80))])
    assert len(stored.trend("pump", START_S, START_S + 80)) == 8


@pytest.mark.parametrize("restarted", [False, True])
def test_history_returns_to_the_present_when_a_clock_set_a_year_ahead_is_put_right_by_hand(tmp_path, restarted):
    times = [START_S + n + 365 * DAY * (60 <= n < 120) for n in range(180)]
    messages = [health(n, time_s, clock_synced=False) for n, time_s in enumerate(times)]
    for part in (messages[:120], messages[120:]) if restarted else (messages,):
        stored = record(tmp_path, part)
    points = watched(stored.trend("pump", START_S, START_S + DAY))
    assert [point.time_s - START_S for point in points] == [*range(0, 60, 10), *range(120, 180, 10)]


def test_a_clock_that_boots_months_back_follows_the_whole_of_history(tmp_path):
    record(tmp_path, [health(n, START_S + n * DAY) for n in range(100)])
    stored = record(tmp_path, [health(100, START_S + 30, hi=0.5, clock_synced=False)])
    assert [point.time_s for point in stored.whole_trend("pump") if point.hi == 0.5] == [START_S + 99 * DAY]


def test_no_header_is_written_where_there_is_no_store(tmp_path):
    for write in (write_history_csv, write_events_csv):
        with pytest.raises(UserError, match="there is no store"):
            write(History(tmp_path), "pump", file := io.StringIO())
        assert not file.getvalue()


def test_names_that_look_like_formulas_stay_text_in_csv(tmp_path):
    name = '=SUM(A1), "pump"'
    with running_store(tmp_path) as store:
        store.submit(name, reading=(health(asset=name, fault="@own"), 1.0))
        commit(store, [event(asset=name, reason="+1 note")], asset=name)
    for write, column, text in ((write_history_csv, "fault", "'@own"), (write_events_csv, "reason", "'+1 note")):
        write(History(tmp_path), name, file := io.StringIO())
        (row,) = csv.DictReader(io.StringIO(file.getvalue()))
        assert (row["asset"], row[column]) == (f"'{name}", text)
