"""The gateway's page, in a browser."""

import re
import time
from urllib.parse import urlencode

import pytest

from bearingd.messages import ChannelReading, iso_time
from tests.support import free_port
from tests.support.browser import (
    ONE_SENSOR,
    PHONE,
    assert_names_are_text,
    drawn,
    expect,
    fits_the_screen,
    marked_up,
    point_at,
    settle,
    until,
    x_range,
)
from tests.support.messages import event
from tests.support.page import MARKUP, Plant, altered, finding, inspected, serving

DAY_S = 86400


@pytest.fixture
def plant(tmp_path):
    assets = {
        "a sound one": inspected(channels=ONE_SENSOR),
        "worn": inspected("outer_race", ONE_SENSOR),
        "blind": altered(inspected(), status="no_data"),
    }
    return Plant(tmp_path, assets)


@pytest.fixture
def url(plant):
    with serving(plant) as server:
        yield server.url


def test_the_list_is_worst_first_and_shows_stops_maintenance_dead_sensors_and_acknowledgements(tab, plant, url):
    page = tab(**PHONE)
    page.goto(url)
    expect(page.locator(".row-name")).to_have_text(["worn", "blind", "a sound one"])
    expect(page.locator(".row-state")).to_have_text(["Alarm", "No data", "OK"])
    assert len({icon.inner_html() for icon in page.locator(".row-state svg").all()}) == 3
    expect(page.locator(".row").first).to_contain_text(re.compile("Outer-race defect.*up 14 dB.*Next: Inspect", re.S))
    assert fits_the_screen(page)

    plant.change("worn", status="stopped", findings=(finding(acknowledged=True, acknowledged_by="Asha"),))
    plant.change("blind", status="running", maintenance=True)
    readings = {"v": ChannelReading(0.1, 0.3, 1, 3, 1, "good"), "h": ChannelReading(*[None] * 5, "flat")}
    plant.change("a sound one", channels=readings)
    expect(page.locator(".row-state")).to_have_text(["AlarmStopped", "Partly checked", "Maintenance"])
    expect(page.locator(".row").first).to_contain_text(re.compile("Acknowledged by Asha.*Last judged .*2027", re.S))
    expect(page.locator(".row").nth(1)).to_contain_text(re.compile("“h” shows no signal.*cable", re.S))
    assert page.locator("form, main button").count() == 0


def test_a_refresh_loses_no_selection_and_no_click(tab, plant, url):
    page = tab()
    page.goto(url)
    page.locator(".concern").first.evaluate("element => getSelection().selectAllChildren(element)")
    plant.change("worn", findings=(finding(reason="bearing is up 15 dB"),), hi=0.8)
    plant.change("new", inspected("outer_race"), hi=1.0)
    expect(page.locator(".row-name")).to_have_text(["new", "worn", "blind", "a sound one"])
    assert "Outer-race defect. Bearing is up 15 dB." in page.evaluate("getSelection().toString()")

    page.route("**/asset?*", lambda route: route.fulfill(body="arrived"))
    page.locator(".row", has_text="a sound one").hover()
    page.mouse.down()
    plant.change("a sound one", inspected("outer_race"), hi=1.0)
    with page.expect_response(lambda response: "1 OK" not in response.text()):
        pass
    page.mouse.up()
    expect(page).to_have_url(f"{url}asset?asset=a+sound+one")


def test_an_asset_shows_its_history_and_past_bearings_on_a_phone(tab, plant, url):
    now_s = time.time()
    plant.change("worn", temperature_c=81.0, findings=(finding(), finding("unbalance", "warning", acknowledged=True)))
    plant.add_history("worn", days=400, unplugged_days=(100, 220))
    stops = [
        {"kind": "status", "before": "running", "after": "stopped", "time": iso_time(now_s - 9 * DAY_S + n)}
        for n in range(300)
    ]
    plant.add_events(
        event(1000, asset="worn", time=iso_time(now_s - 40 * DAY_S), reason="Long ago"),
        event(1001, asset="worn", time=iso_time(now_s - 7200), kind="command", after="replaced", reason="Spalled"),
        *(event(number, asset="worn", **stop) for number, stop in enumerate(stops)),
    )
    page = tab(**PHONE, timezone_id="UTC")
    page.goto(url)
    page.locator("#fleet").get_by_text("worn").click()
    expect(page.locator(".headline")).to_have_text("Outer-race defect")
    expect(page.locator(".verdict .concern").last).to_contain_text(re.compile("Unbalance.*Acknowledged", re.S))
    expect(page.locator(".figures")).to_contain_text(
        re.compile("measured in the vibration.*6205.*BPFO.3.585.*81", re.S)
    )
    expect(drawn(page, "spectrum-0")).to_contain_text(re.compile("rose most"))
    expect(drawn(page, "envelope-0")).to_contain_text(re.compile("FTF.*BPFO.*2×BSF.*BPFI"))
    expect(page.locator("#gateway")).to_contain_text("streaming")
    expect(page.locator("#events")).to_have_text(re.compile(r"replaced\s*Spalled.\s*$"))

    page.get_by_role("button", name="Year").click()
    expect(page.locator("#events")).to_contain_text(re.compile("Spalled.*Long ago.*200 of 302", re.S))
    trend = drawn(page, "trend")
    expect(trend).to_contain_text("no data")
    assert trend.evaluate("chart => chart.data[0].y.filter(value => value === null).length") >= 4 * 119
    assert "triangle-up" in trend.evaluate("chart => chart.data[1].marker.symbol")
    expect(drawn(page, "levels")).to_contain_text("1×")
    expect(drawn(page, "defects")).to_contain_text("BPFO")
    drawn(page, "temperature")
    assert fits_the_screen(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Report").click()
    assert "Long ago" in download.value.path().read_text()

    expect(page.locator("#lives")).to_contain_text("Spalled")
    page.get_by_role("button", name="Show its trend").click()
    until(page, "trend", f"Date.parse(chart.data[0].x.at(-1)) < {1000 * (now_s - 7000)}")
    expect(page.locator(".past:visible")).to_have_text([re.compile("Not live. This is a past bearing: Until")] * 2)
    with page.expect_download() as download:
        page.get_by_role("link", name="Report").click()
    assert "those of a past bearing" in download.value.path().read_text()
    page.get_by_role("button", name="Day").click()
    expect(page.locator(".past:visible")).to_have_count(0)


def test_a_page_opened_at_a_start_recovers_holds_its_zoom_and_follows_speed_sensors_and_theme(tab, plant, url):
    plant.add_history("worn", days=0.02)
    plant.started = False
    page = tab()
    page.goto(f"{url}asset?asset=worn#hour")
    expect(page.locator("#verdict")).to_contain_text("waiting for the asset's first result")
    plant.started = True
    trend, levels = drawn(page, "trend"), drawn(page, "levels")

    whole = x_range(trend)
    page.mouse.move(*point_at(levels, 0.3))
    page.mouse.down()
    page.mouse.move(*point_at(levels, 0.6), steps=2)
    page.mouse.up()
    until(page, "trend", f"chart.layout.xaxis.range[0].replace(' ', 'T') > '{whole[0]}'")
    zoomed = x_range(levels)
    until(page, "acceleration", "chart.layout.yaxis.range[1] < 0.2")  # the whole hour reaches 1 g
    plant.change("worn", inspected("outer_race", ONE_SENSOR, rpm=1200.0), hi=0.987)
    until(page, "trend", "chart.data[0].y.at(-1) === 0.987")
    assert x_range(trend) == x_range(levels) == zoomed
    page.mouse.dblclick(*point_at(trend, 0.5))
    until(page, "levels", f"chart.layout.xaxis.range[1].replace(' ', 'T') >= '{whole[1]}'")

    # The envelope is far below the window. Its marks and the table have moved to the new speed, each onto a peak.
    expect(page.locator(".cited")).to_contain_text(re.compile("present 1,200 rpm.*71.7", re.S))
    until(page, "envelope-0", "Math.abs(chart.data[1].x[0] - 71.5) < 0.6")
    envelope = drawn(page, "envelope-0")
    assert envelope.evaluate("chart => chart.data[1].x[2] < chart.layout.xaxis.range[1]")

    plant.change("worn", inspected("outer_race", ("casing",)), status="stopped")
    expect(page.locator(".channel h3")).to_have_text("casing")
    until(page, "envelope-0", "chart.data[1].x.length === 0")
    expect(page.locator(".cited")).to_contain_text(re.compile("As of .*2027"))
    expect(page.locator(".figures")).to_contain_text(re.compile("0.90.*as of .*2027", re.S))
    assert envelope.evaluate("chart => chart.layout.shapes.length") == 0
    assert "Bands" not in drawn(page, "spectrum-0").text_content()

    page.route("**/live/*", lambda route: route.abort())  # so that no refresh does it
    page.emulate_media(color_scheme="dark")
    until(page, "trend", "chart.layout.paper_bgcolor === '#19222e'")


def test_an_analyst_has_orders_a_cursor_the_commissioning_spectrum_a_waterfall_and_sound(tab, plant, url):
    now_s = time.time()
    plant.add_capture("worn", now_s - 9 * DAY_S, "commissioning", rpm=1200.0)
    plant.add_capture("worn", now_s - DAY_S, "schedule")
    newest = plant.add_capture("worn", now_s, "alarm", "outer_race", phase="before")
    page = tab()
    page.goto(f"{url}asset?asset=worn")
    velocity = drawn(page, "velocity-0")
    expect(velocity).to_contain_text(re.compile("Commissioned .*1200 rpm"))
    expect(velocity).to_contain_text(re.compile("1×.*2×.*Vanes"))
    assert velocity.evaluate("chart => chart.data[0].dx") == 0.25

    page.get_by_label("Axis").select_option("orders")
    page.get_by_label("First 12 orders").check()
    peaks = "chart => chart.data.map(({dx, y}) => dx * y.indexOf(Math.max(...y)))"
    assert velocity.evaluate(peaks) == pytest.approx([1, 1], abs=0.01)  # at two speeds
    page.mouse.click(*point_at(velocity, 1.03 / 12.5))
    expect(page.get_by_label("Harmonic cursor")).to_have_value(re.compile(r"^(1$|1\.00|0\.99)"))
    cursor = "chart => chart.layout.shapes.filter(shape => shape.name === 'cursor').map(shape => shape.x0)"
    assert velocity.evaluate(cursor) == pytest.approx(range(1, 13), abs=0.05)

    expect(drawn(page, "waterfall").locator(".scatterlayer .trace")).to_have_count(3)
    page.get_by_label("Spectrum").select_option("envelope")
    until(page, "waterfall", "chart.layout.xaxis.title.text.endsWith(' g')")
    tallest = "chart => chart.data.map(({x0, dx, customdata: y}) => x0 + dx * y.indexOf(Math.max(...y)))"
    assert drawn(page, "waterfall").evaluate(tallest)[-1] == pytest.approx(3.585, rel=0.02)

    expect(page.locator("#captures li").first).to_contain_text("before alarm")
    page.get_by_role("link", name="Listen").first.click()
    page.wait_for_function("() => document.getElementById('player').duration === 4")
    with page.expect_download() as download:
        page.get_by_role("link", name="Save").first.click()
    assert download.value.path().read_bytes() == newest.read_bytes()


def test_the_charts_come_though_their_scripts_fail_once_and_keep_to_the_peak_the_cursor_and_the_sensor(tab, plant, url):
    plant.change("worn", inspected("outer_race", ("vertical", "axial"))._replace(label=f"P-101A, {MARKUP}"), stage=3)
    plant.add_capture("worn", time.time())
    page = tab()
    for script in ("plotly.js", "figures.js"):
        page.route(f"**/{script}", lambda route: route.abort(), times=1)
    page.goto(f"{url}asset?asset=worn")
    expect(page.locator("#verdict")).to_contain_text(
        re.compile(f"P-101A, {re.escape(MARKUP[:9])}.*3 of 4.*badly", re.S)
    )
    drawn(page, "stage")
    velocity = drawn(page, "velocity-0")
    settle(velocity)

    peak = velocity.evaluate("chart => Math.max(...chart.data[0].y)")
    x, y = point_at(velocity, 30 / x_range(velocity)[1])
    for offset_px in (-3, 0, 3):
        page.mouse.move(x + offset_px, y)
        expect(velocity.locator(".hovertext")).to_have_text(f"{peak:g} mm/s at 30.00 Hz")

    page.get_by_label("Harmonic cursor").fill("30")
    page.mouse.move(*point_at(velocity, 0.3))
    page.mouse.down()
    page.mouse.move(*point_at(velocity, 0.6), steps=2)
    page.mouse.up()
    until(page, "velocity-0", "chart.layout.xaxis.range[0] > 0")
    page.wait_for_timeout(500)  # or the drag's press would be the first of the two
    page.mouse.move(*point_at(velocity, 0.5))
    expect(velocity.locator(".hovertext")).to_be_attached()
    page.mouse.dblclick(*point_at(velocity, 0.5))
    until(page, "velocity-0", "chart.layout.xaxis.range[0] === 0")
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 500))")  # after any timer of the clicks
    expect(page.get_by_label("Harmonic cursor")).to_have_value("30")

    page.get_by_role("link", name="Listen").click()
    page.get_by_label("Sensor").select_option("axial")
    expect(page.locator("#player")).to_have_attribute("src", re.compile("channel=axial$"))


def test_stale_data_is_announced_when_the_server_or_the_monitor_stops(tab, plant):
    page, port = tab(), free_port()
    page.clock.install()
    with serving(plant, port) as server:
        page.goto(server.url)
        expect(page.locator("#pulse")).to_contain_text("Live")
        expect(page.locator("#stale")).to_be_hidden()
    page.clock.fast_forward(8000)
    expect(page.locator("#stale")).to_contain_text("STALE DATA. No answer")
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
    plant.stalled_at = time.time() - 600
    with serving(plant, port):
        page.clock.fast_forward(4000)
        expect(page.locator("#stale")).to_contain_text(re.compile("no result for 1. min"))
        plant.stalled_at = None
        page.clock.fast_forward(2000)
        expect(page.locator("#stale")).to_be_hidden()


def test_a_hidden_tab_asks_for_nothing(tab, url):
    page = tab()
    page.clock.install()
    page.goto(url)
    show = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        const fetched = window.plainFetch ??= window.fetch;
        window.asked = 0;
        window.fetch = (...request) => (window.asked++, fetched(...request));
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(show, True)
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == 0
    page.evaluate(show, False)
    assert page.evaluate("asked") >= 1


def test_typed_names_stay_text_on_the_page(tab, tmp_path):
    plant = Plant(tmp_path, {MARKUP: marked_up()}, name=MARKUP)
    plant.add_history(MARKUP, days=0.01)
    plant.add_events(event(asset=MARKUP, time=iso_time(time.time() - 400), reason=MARKUP))
    with serving(plant) as server:
        page = tab()
        page.goto(server.url)
        expect(page.locator(".brand")).to_contain_text(MARKUP)
        assert page.locator(".row").get_attribute("href") == f"asset?{urlencode({'asset': MARKUP})}"
        page.locator(".row").click()
        assert_names_are_text(page)
        page.close()
