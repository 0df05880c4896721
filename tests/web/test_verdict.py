import re
from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.codes import STAGES
from bearingd.messages import (
    DEFECTS,
    ChannelReading,
    FindingKind,
    Quality,
    RpmSource,
    Severity,
    Status,
    UnknownBecause,
    VelocityCondition,
    iso_time,
)
from bearingd.monitor.detectors.limits import ZONE_BORDERS
from bearingd.web import report
from bearingd.web.facts import facts
from bearingd.web.verdict import Concern, Recorded, status_line, verdict
from bearingd.web.wording import duration, figure
from tests.support.page import finding, inspected, message, section

GREEN = ("ok", "clear")
EARLIER_ALARM = Concern("Bearing damage", finding())


def one_of(kind, *more):
    return st.sampled_from((*get_args(kind), *more))


def sensors(quality):
    return {"v": ChannelReading(0.1, 0.3, 1.2, 3.0, 1.1, "good"), "h": ChannelReading(*[None] * 5, quality)}


@given(
    st.lists(st.builds(finding, one_of(FindingKind), one_of(Severity)), max_size=3),
    st.fixed_dictionaries(
        {},
        optional={
            "status": one_of(Status),
            "maintenance": st.booleans(),
            "fault": st.sampled_from((*DEFECTS, "normal", "unknown", "unidentified", "a site's own")),
            "unknown_because": one_of(UnknownBecause, None),
            "velocity_condition": one_of(VelocityCondition, None),
            "rpm_source": one_of(RpmSource, None),
            "channels": one_of(Quality).map(sensors),
        },
    ),
    st.sampled_from((None, Recorded(), Recorded(first_raised=(EARLIER_ALARM,)))),
    st.sampled_from(("", "offline", "silent")),
)
def test_nothing_hides_a_finding_or_its_advice(findings, fields, recorded, unheard):
    findings.sort(key=lambda each: each.severity)
    said = verdict(message(*findings, **fields), recorded, unheard)
    assert said.headline
    assert said.state not in GREEN or not (unheard or findings)
    if findings:
        assert said.state == findings[0].severity
        assert all(each.advice in " ".join(said.steps) for each in findings)
        assert "no work" not in " ".join(said.steps)


@pytest.mark.parametrize(
    ("fields", "recorded", "words"),
    [
        ({"rpm_source": "nominal"}, None, "could not be confirmed"),
        ({"fault": "unknown", "unknown_because": "no_speed", "rpm": None}, None, "why it is silent"),
        ({"fault": "unknown", "unknown_because": "no_speed", "rpm": None}, Recorded(), "--rpm"),
        ({"fault": "unknown", "unknown_because": "no_geometry"}, Recorded(), "--bearing"),
        ({"fault": "unknown", "unknown_because": "low_bandwidth"}, Recorded(), "The bearing was not judged"),
        ({"fault": "unidentified"}, Recorded(), "Unidentified defect suspected"),
        ({"channels": sensors("flat")}, None, "“h” shows no signal"),
        ({"status": "sensor_fault", "channels": sensors("stuck")}, Recorded(), "converter"),
        ({"velocity_condition": "warning"}, None, "above its warning limit"),
        ({"assessed_at": iso_time(0)}, None, "not everything was checked"),
        ({"maintenance": True}, None, "on hold"),
        ({}, Recorded(over_limits=("Velocity is 9 mm/s.",)), "9 mm/s"),
        ({}, Recorded(first_raised=(EARLIER_ALARM,)), "since cleared. Bearing is up 14 dB"),
    ],
)
def test_green_needs_everything_checked_and_says_otherwise_what_was_not(fields, recorded, words):
    assert verdict(message(), recorded and Recorded()).state == "ok"
    said = verdict(message(**fields), recorded)
    assert said.state not in GREEN
    assert words in " ".join((said.headline, *said.notes, *said.steps))
    assert "no work" not in " ".join(said.steps)


def test_a_recording_too_short_for_a_baseline_claims_only_what_was_judged():
    said = verdict(message(condition="learning", hi=None), Recorded())
    assert said.word == "No defect found"
    assert "Growth was not judged" in said.notes[0]
    assert verdict(message(condition="learning", hi=None, rpm_source="nominal"), Recorded()).word == "No verdict"


def test_the_worst_come_first_and_a_blind_asset_is_above_a_sound_one():
    ordered = [
        message(finding(), asset="g", hi=0.9, status="stopped"),
        message(finding(), asset="f", hi=0.7),
        message(finding(acknowledged=True), asset="e", hi=1.0),
        message(finding("unbalance", "warning"), asset="d"),
        message(asset="c", status="no_data"),
        message(asset="b", condition="learning"),
        message(asset="a1", hi=0.0),
        message(asset="a2", hi=0.15),
    ]
    assert sorted(ordered[4:] + ordered[3::-1], key=lambda each: verdict(each).sort_key) == ordered


def test_nothing_is_said_twice_and_what_only_the_message_says_is_kept():
    defect = finding(reason="outer-race defect: strikes at 88 Hz")
    reason = f"stopped; alarm for {defect.reason}; the speed signal is silent"
    said = verdict(message(defect, fault="outer_race", status="stopped", reason=reason, strongest_at="fan end"))
    assert (said.headline, said.concerns[0].detail) == ("Outer-race defect", "Strikes at 88 Hz.")
    assert said.reason == "Stopped; the speed signal is silent."
    assert "strongest at fan end" in said.notes[0]


def test_an_alarm_of_release_1_which_has_no_findings_keeps_its_reason_and_gets_a_step():
    said = verdict(message(condition="alarm", fault="cage", reason="up 20 dB", rpm_source=None), unheard="offline")
    assert (said.word, said.flags, said.headline, said.reason) == ("Alarm", ("offline",), "Cage defect", "Up 20 dB.")
    assert said.steps


def test_one_line_keeps_every_finding_and_a_stop():
    line = status_line(message(finding(), finding("flow", "warning"), status="stopped"))
    assert line == "Alarm, Stopped hi 0.03  Bearing is up 14 dB. Flow is up 14 dB."


def test_a_report_from_messages_alone_needs_no_script():
    html = "".join(report.render([report.Section(verdict(message(finding())), "hall-3")], title="The week"))
    assert all(words in html for words in ("The week", "hall-3", "Replace it"))
    assert "<script" not in html


def test_a_thousand_recordings_stay_small_enough_to_mail_and_the_worst_keeps_its_charts():
    sound, worn = (section(inspected(fault)) for fault in ("normal", "outer_race"))
    html = "".join(report.render([sound] * 999 + [worn]))
    assert len(html.encode()) < 7_300_000  # 10 MB once a mail has encoded it
    assert worn.charts in html
    assert html.count('class="row ') == 1000


def test_figures_and_durations_read_plainly():
    assert list(map(figure, (None, 0, 0.004567, 12.34, 25600))) == ["–", "0.00", "0.00457", "12.3", "25,600"]
    assert list(map(duration, (0, 24.5, 59.6, 3725, 90_000))) == ["0 s", "24.5 s", "1 min", "1 h 2 min", "1 d 1 h"]


def shown(health, recorded=None, **outlook):
    found = facts(verdict(health, recorded), replace(inspected().outlook, **outlook))
    return {fact.label: f"{fact.value} {fact.unit} ({fact.detail})" for fact in found}


@pytest.mark.parametrize(
    ("severity", "stage", "advice", "first"),
    [
        ("alarm", None, "Plan to replace the bearing, and watch the trend. Check its fit.", STAGES[3].next_step),
        ("alarm", 2, STAGES[2].next_step, STAGES[3].next_step),
        ("alarm", 4, STAGES[3].next_step, STAGES[4].next_step),
        ("alarm", 4, STAGES[4].next_step, STAGES[4].next_step),
        ("warning", 2, "Check its fit.", f"{STAGES[2].next_step} Check its fit."),
    ],
)
def test_a_bearings_next_step_is_as_grave_as_its_stage_and_its_severity(severity, stage, advice, first):
    health = message(finding(severity=severity, advice=advice), stage=stage)
    assert verdict(health, Recorded()).steps == (first,)
    assert verdict(health).steps == (f"{first} After the change, give the gateway the replaced command.",)


def test_a_recordings_reader_is_not_told_to_command_a_gateway():
    health = message(finding("vibration", advice="Find the cause. If it is harmless, give the accept command."))
    assert verdict(health, Recorded()).steps == ("Find the cause.",)
    assert "accept command" in verdict(health).steps[0]


@pytest.mark.parametrize("recorded", [None, Recorded()])
def test_early_signs_are_not_green_and_are_to_be_watched(recorded):
    said = verdict(message(stage=1), recorded)
    assert (said.word, said.steps) == ("Early signs", ("Watch it.",))


def test_the_stage_and_its_growth_stand_among_the_facts_and_in_a_row():
    assert "Stage" not in shown(message())
    assert shown(message(stage=0))["Stage"] == "0 of 4 (no damage)"
    assert "(failing, doubling in 6 h of running)" in shown(message(finding(), stage=4, doubling_days=0.25))["Stage"]
    section = report.Section(verdict(message(finding(), stage=3, doubling_days=12.3)), "hall-3")
    assert "Stage 3: badly damaged, doubling in 12 days" in "".join(report.render([section], title="The week"))


@pytest.mark.parametrize("source", ["nominal", "vibration"])
@pytest.mark.parametrize("condition", ["ok", "learning"])
def test_a_speed_in_doubt_is_never_green_and_stands_beside_the_other(source, condition):
    health = message(rpm=1000.0, rpm_source=source, rpm_found=1797.0, condition=condition)
    said = verdict(health, Recorded())
    assert said.state not in GREEN
    assert "1,000 rpm, but the lines also fit 1,797 rpm" in said.notes[0]
    assert "Measure the shaft's speed" in said.steps[0]
    assert re.match("1,000 rpm .*1,797 rpm", shown(health)["Speed"])


def test_a_speed_far_from_the_given_one_stands_beside_it():
    assert "1,000 rpm was given" in shown(message(rpm=359.0), Recorded(given_rpm=(1000,)))["Speed"]
    assert "given" not in shown(message(rpm=985.0), Recorded(given_rpm=(1000,)))["Speed"]


@pytest.mark.parametrize(("group", "standard"), [(2, "ISO 20816-3 zone"), ("small", "ISO 10816-1 class I zone")])
def test_a_zone_is_put_down_to_the_standard_that_has_it(group, standard):
    assert standard in shown(inspected().health, velocity_zones_mm_s=ZONE_BORDERS[group, "rigid"])["Velocity"]
