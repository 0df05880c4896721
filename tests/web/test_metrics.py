"""/metrics, as Prometheus's own linter and parser read it."""

import json
import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from bearingd.web.overview.app import create_app
from bearingd.web.overview.board import Board
from tests.support.broker import program
from tests.support.overview import asset_message, gateway_message

ROOT = Path(__file__).parents[2]
ODD = 'pump "7" \\ ü'


def scrape():
    board = Board()
    board.set_broker_problem(None)
    worn = {"finding": ("bearing", "alarm"), "stage": 3, "doubling_days": 2.0}
    for topic, payload in {
        "hall/diagnostics": gateway_message("hall"),
        f"hall/{ODD}/health": asset_message(ODD, **worn),
        "hall/new/health": asset_message("new", hi=None, status="no_data"),
        "yard/fan/health": asset_message("fan"),
        "yard/availability": b"offline",
    }.items():
        board.hear(f"bearingd/{topic}", payload, False)
    return create_app(board, loopback=True).test_client().get("/metrics").text


def test_what_is_not_known_has_no_sample_and_what_is_only_held_is_not_watched():
    samples = [sample for family in text_string_to_metric_families(scrape()) for sample in family.samples]

    def values(name, by="asset"):
        return {sample.labels[by]: sample.value for sample in samples if sample.name == f"bearingd_{name}"}

    assert (values("stage"), values("doubling_seconds"), values("finding", "kind")) == (
        {ODD: 3},
        {ODD: 172800},
        {"bearing": 3},
    )
    assert (values("watched"), values("hi").keys()) == ({ODD: 1, "new": 0, "fan": 0}, {ODD, "fan"})
    assert (values("gateway_online", "gateway"), "fan" in values("rms_g")) == ({"hall": 1, "yard": 0}, False)


def test_promtool_finds_nothing_and_the_dashboard_and_the_manual_have_the_right_names():
    text = scrape()
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    names = set(re.findall(r"# TYPE (\w+)", text))
    dashboard = json.dumps(json.loads((ROOT / "integrations/grafana.json").read_text()))
    assert set() < set(re.findall(r"bearingd_\w+", dashboard)) <= names
    assert set(re.findall(r"`(bearingd_\w+)`", (ROOT / "docs/notify.md").read_text())) == names
