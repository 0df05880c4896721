"""The manual's table of runs to failure, and what the README claims of it."""

from dataclasses import replace

import numpy as np
import pytest

from bearingd.recordings import read_manifest
from bearingd_training.health_validation import lead_ratio, play, read_run, score


@pytest.fixture
def rows(real_data):
    return {row.name: row for name in ("runs.csv", "more_runs.csv") for row in read_manifest(real_data / name)}


def test_every_run_warns_in_time_never_falsely_and_ends_in_alarm(rows):
    scores = {name: score(read_run(row)) for name, row in rows.items()}
    assert [name for name, each in scores.items() if each.false or not each.alarm] == []
    assert sum(each.lead < each.rms_lead for each in scores.values()) <= 2
    assert lead_ratio(list(scores.values())) >= 2.0
    left_at_the_last_stage = [each.left[-1] for each in scores.values()]
    assert np.isnan(left_at_the_last_stage).sum() <= 1
    assert np.nanmedian(left_at_the_last_stage) < 0.15


@pytest.mark.parametrize("name", ["pronostia_1_4", "pronostia_2_2", "pronostia_2_5", "xjtu_1_3"])
def test_a_wreck_is_caught_by_a_monitor_that_is_installed_too_late(rows, name):
    run = read_run(rows[name])
    late = replace(run, snapshots=run.snapshots[-1 - np.arange(48) % 8])
    assert play(late)[-1].condition in ("warning", "alarm")
