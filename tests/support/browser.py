"""Looking at the page and the report in a browser."""

import pytest

from bearingd.messages import Strikes
from tests.support.page import MARKUP, altered, finding, inspected

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
ONE_SENSOR = ("vertical",)  # each chart costs the browser, so tests of behaviour have few


def drawn(page, key):
    chart = page.locator(f"[data-chart={key}]:visible")
    expect(chart.locator(".scatterlayer .trace").first).to_be_attached()
    return chart


def settle(chart):
    """A new chart is resized a moment after it is drawn, which would drop a hover or undo a printed size."""
    chart.evaluate("chart => Plotly.Plots.resize(chart).then(() => true)")


def until(page, key, condition):
    """Waits until a JavaScript condition holds of `chart`."""
    slot = f"document.querySelector('[data-chart={key}]')"
    page.wait_for_function(f"() => {{ const chart = {slot}; return chart?.layout && ({condition}); }}")


def x_range(chart):
    return chart.evaluate("chart => chart.layout.xaxis.range")


def point_at(chart, share):
    """On the screen, this far along the x axis."""
    chart.scroll_into_view_if_needed()
    box = chart.locator(".nsewdrag").bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def marked_up():
    inspection = inspected("outer_race", (MARKUP,))
    inspection.outlook.marks[MARKUP] = 5.0
    said = finding(reason=MARKUP, advice=MARKUP, acknowledged=True, acknowledged_by=MARKUP)
    names = dict.fromkeys(("asset", "reason", "fault", "strongest_at"), MARKUP)
    return altered(inspection, findings=(said,), strikes=Strikes(87.0, 2.9, None, (MARKUP,)), **names)


def assert_names_are_text(page):
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".channel h3")).to_have_text(MARKUP)
    expect(page.locator(".events")).to_contain_text(MARKUP)
    expect(page.locator(".cited")).to_contain_text(f"that fit: {MARKUP}")
    expect(drawn(page, "velocity-0")).to_contain_text(MARKUP)
    trend = drawn(page, "trend")
    settle(trend)
    trend.locator("path.point").last.hover(force=True)
    expect(trend.locator(".hovertext")).to_contain_text("<img src=x onerror=alert(1)><b>")
    assert page.locator("main img").count() == 0
