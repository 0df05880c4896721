"""The report of `analyze`, in a browser."""

import re

import numpy as np
import pytest
from click.testing import CliRunner

from bearingd.cli import main
from bearingd.web import report
from tests.support.browser import (
    ONE_SENSOR,
    PHONE,
    assert_names_are_text,
    drawn,
    expect,
    marked_up,
    settle,
)
from tests.support.page import ADVICE, altered, finding, inspected, section


def test_a_report_draws_offline_keeps_typed_names_as_text_and_fits_the_paper(tab, tmp_path):
    report.write_report(path := tmp_path / "report.html", [section(marked_up(), "</script><!--")])
    page = tab(offline=True)
    page.goto(path.as_uri())
    expect(page.locator("body.drawn")).to_be_attached()
    assert_names_are_text(page)
    expect(drawn(page, "trend")).to_contain_text("seconds from the start")
    drawn(page, "envelope-0")
    assert path.stat().st_size < 2_500_000

    settle(drawn(page, "trend"))
    page.evaluate("Plotly.Plots.resize = () => {}; dispatchEvent(new Event('beforeprint'))")  # printing does not wait
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    line = drawn(page, "trend").locator(".js-line").bounding_box()
    assert 500 < line["x"] + line["width"] < 700  # the end of the trend is still on the paper


@pytest.fixture(scope="module")
def route(tmp_path_factory):
    sound = inspected(channels=ONE_SENSOR)
    assets = [
        altered(sound, asset="sound"),
        altered(sound, asset="fan", condition="warning", findings=(finding("unbalance", "warning"),)),
        altered(inspected("outer_race"), asset="pump", condition="warning", findings=(finding(severity="warning"),)),
        altered(sound, asset="mill", condition="alarm", findings=(finding("gear"), finding("looseness", "warning"))),
    ]
    path = tmp_path_factory.mktemp("route") / "route.html"
    report.write_report(path, list(map(section, assets)), [("bad.csv", "it is empty")])
    return path.as_uri()


@pytest.mark.parametrize(("options", "media"), [({}, "print"), (PHONE, "screen")])
def test_a_route_keeps_every_next_step_without_scripts_on_paper_and_on_a_phone(tab, route, options, media):
    page = tab(java_script_enabled=False, **options)
    page.emulate_media(media=media)
    page.goto(route)
    rows = [" ".join(text.split()) for text in page.locator(".row:visible").all_inner_texts()]
    assert re.match(
        r"Alarm mill Gear damage.*Looseness \(warning\).*See to the gear. See to the looseness.*1.10 mm/s, zone A",
        rows[0],
    )
    assert re.match(f"Warning pump Outer-race defect.*Strongest on vertical.*{ADVICE}", rows[1])
    assert re.match("Warning fan Unbalance.*See to the unbalance", rows[2])
    assert rows[3].startswith("OK sound")
    expect(page.locator("#failures")).to_contain_text("bad.csv: it is empty")
    assert "What to do next" in page.locator("#recording-1").inner_text()


def test_a_route_draws_the_recording_that_is_opened(tab, route):
    page = tab()
    page.goto(route)
    expect(page.locator(".tally li")).to_have_text(["1 Alarm", "2 Warning", "1 OK"])
    page.locator(".row").last.click()
    drawn(page.locator("#recording-4"), "velocity-0")


CWRU = "--rate 12000 --bearing 6205 --rpm 1797"
PRONOSTIA = "--rate 25600 --interval 10 --orders 5.6113,7.3887,3.5888,0.4316 --rpm"


def dead_from_400(snapshots):
    return np.concatenate([snapshots[:400], np.zeros_like(snapshots[:60])])


@pytest.mark.parametrize(
    ("name", "cut", "options", "words"),
    [
        ("records/cwru_3001", np.array, CWRU, r"6205.*BPFO.3\.585"),
        ("records/cwru_234", np.array, "--rate 12000 --learn-seconds 5", r"Not given.*107\.\d Hz.*that fit: .*6205"),
        ("records/cwru_291", np.array, "--rate 12000 --rpm 1772", r"Levels.*3\.13"),
        ("runs/pronostia_1_4", dead_from_400, f"{PRONOSTIA} 1800", "Sensor fault.*Last judged 1 h 6 min"),
        ("runs/pronostia_2_3", lambda snapshots: snapshots[:730], f"{PRONOSTIA} 1650", r"First alarm: 4\d min"),
    ],
    ids=lambda value: value if str(value).startswith(("records", "runs")) else "",
)
def test_a_damaged_or_unchecked_real_bearing_is_never_green(tab, real_data, tmp_path, name, cut, options, words):
    np.save(recording := tmp_path / "a.npy", cut(np.load(real_data / f"{name}.npy", mmap_mode="r")))
    result = CliRunner().invoke(main, f"analyze {recording} {options} --report {tmp_path / 'a.html'}")
    page = tab(java_script_enabled=False, **PHONE)
    page.goto((tmp_path / "a.html").as_uri())
    assert not re.search("is-(ok|clear)", page.locator(".verdict").get_attribute("class"))
    assert f". {page.locator('.headline').inner_text()}.\n" in result.stdout
    assert re.search(words, page.locator("main").inner_text(), re.S)
    assert "no work" not in result.stdout
