"""What the overview believes, and what it does with messages that it should not."""

import json
import socket
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bearingd.web.overview import board as limits
from bearingd.web.overview.app import create_app, weekly_report
from bearingd.web.overview.board import Board
from tests.support.overview import asset_message, gateway_message

HEALTH, DIAGNOSTICS, AVAILABILITY = (f"bearingd/hall/{end}" for end in ("pump/health", "diagnostics", "availability"))


def board_with(*messages, retained=True):
    board = Board()
    board.set_broker_problem(None)
    for topic, payload in ((AVAILABILITY, b"online"), *messages):
        board.hear(topic, payload, retained)
    return board


def states(board):
    return [(row.verdict.state, *row.verdict.flags) for row in board.survey(True).assets]


def test_only_a_fresh_message_from_a_gateway_that_is_online_is_green():
    assert states(board_with((HEALTH, asset_message("pump")))) == [("ok",)]
    assert states(board_with((HEALTH, asset_message("pump")), (AVAILABILITY, b"offline"))) == [("offline",)]
    for age_s in (60, -3600):
        assert states(board_with((HEALTH, asset_message("pump", age_s)))) == [("silent",)]
        assert states(board_with((HEALTH, asset_message("pump", age_s)), retained=False)) == [("ok",)]
    left_behind = board_with((DIAGNOSTICS, gateway_message("hall")), (HEALTH, asset_message("pump", 60)))
    assert (states(left_behind), left_behind.survey(True).gateways[0].presence) == ([("silent",)], "online")
    for unreadable in (b"{", b"\xff", b"[" * 9999, asset_message("fan")):
        assert states(board_with((HEALTH, asset_message("pump")), (HEALTH, unreadable))) == [("silent",)]
        assert states(board_with((HEALTH, unreadable)))[0][0] == "silent"


def test_silence_is_measured_against_the_gateways_own_heartbeat(monkeypatch):
    each_second = board_with((HEALTH, asset_message("pump")))
    by_exception = board_with((DIAGNOSTICS, gateway_message("hall", heartbeat_s=60)), (HEALTH, asset_message("pump")))
    now = time.monotonic()
    for later_s, expected in ((10, ["ok", "ok"]), (30, ["silent", "ok"]), (90, ["silent", "silent"])):
        monkeypatch.setattr(time, "monotonic", lambda: now + later_s)  # noqa: B023
        assert [states(board)[0][0] for board in (each_second, by_exception)] == expected


def test_an_alarm_outlasts_its_gateway_the_broker_and_a_backlog():
    board = board_with((HEALTH, asset_message("pump", finding=("bearing", "alarm"))))
    board.hear(HEALTH, asset_message("pump", historical=True), False)
    assert states(board) == [("alarm",)]
    board.set_broker_problem("lost the connection")
    assert (states(board), board.survey(True).problems) == ([("alarm", "silent")], ["lost the connection"])
    board.hear(AVAILABILITY, b"offline", False)
    assert states(board) == [("alarm", "offline")]


def test_a_withdrawn_asset_and_gateway_are_dropped():
    board = board_with((HEALTH, asset_message("pump")), (HEALTH, b""))
    assert (len(board.survey(True).gateways), states(board)) == (1, [])
    board.hear(AVAILABILITY, b"", False)
    assert board.survey(True).gateways == []


@pytest.mark.parametrize(
    ("url", "hostname", "on_loopback", "link"),
    [
        ("https://plant.example/hall", "pi", False, "https://plant.example/hall/asset?asset=pump"),
        ("http://127.0.0.1:8080/", socket.gethostname(), True, "http://127.0.0.1:8080/asset?asset=pump"),
        ("http://127.0.0.1:8080/", socket.gethostname(), False, None),
        ("http://localhost:8080/", "another", True, None),
        ("javascript:alert(1)", "pi", True, None),
        ('http://a/"onclick="x', "pi", True, None),
        ("http://[", "pi", True, None),
    ],
)
def test_a_link_leads_to_the_gateways_page_or_nowhere(url, hostname, on_loopback, link):
    diagnostics = gateway_message("hall", page_url=url, hostname=hostname)
    board = board_with((DIAGNOSTICS, diagnostics), (HEALTH, asset_message("pump")))
    assert board.survey(on_loopback).assets[0].link == link


@pytest.mark.parametrize(("limit", "value"), [("MOST_ENTRIES", 11), ("MOST_BYTES", 10.5 * len(asset_message("p10")))])
def test_a_flood_is_bounded_and_said(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    board = board_with(*((f"bearingd/hall/p{n}/health", asset_message(f"p{n}")) for n in range(10, 50)))
    assert states(board).count(("ok",)) == 10
    assert "some are missing" in board.survey(True).problems[0]


def test_the_weekly_report_sets_this_weeks_findings_apart():
    assets = {
        "new": {"finding": ("flow", "warning")},
        "old": {"finding": ("bearing", "alarm"), "found_s_ago": 8 * 86400},
        "unplugged": {"status": "no_data"},
        "sound": {},
    }
    board = board_with(*((f"bearingd/hall/{name}/health", asset_message(name, **how)) for name, how in assets.items()))
    sections = weekly_report(board.survey(False)).split("<h2>")[2:]
    assert [[name for name in assets if f">{name}<" in section] for section in sections] == [[name] for name in assets]
    assert "See to the bearing." in sections[1]


def leaves(document):
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        yield from leaves(value) if value and isinstance(value, dict | list) else [(document, key)]


ODD_TEXT = ["<script>alert(1)</script>", "", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2027-01-01", "x" * 70_000]


@settings(max_examples=400)
@given(st.data(), st.sampled_from([*ODD_TEXT, None, True, 0, -1, 1e308, -1e308, 5e-324, 10**30, [], {}]))
def test_no_value_in_any_field_breaks_the_page_or_becomes_markup(data, value):
    payloads = {HEALTH: asset_message("pump", finding=("bearing", "alarm")), DIAGNOSTICS: gateway_message("hall")}
    documents = {topic: json.loads(payload) for topic, payload in payloads.items()}
    holder, key = data.draw(st.sampled_from(list(leaves(documents))))
    holder[key] = value
    board = board_with(*((topic, json.dumps(document).encode()) for topic, document in documents.items()))
    report = weekly_report(board.survey(True))
    assert (">pump<" in report, "<script>" in report) == (True, False)


def test_pages_and_filters_reach_every_asset():
    board = board_with(*((f"bearingd/hall/p{n:03}/health", asset_message(f"p{n:03}")) for n in range(250)))
    board.hear("bearingd/yard/fan/health", asset_message("fan", finding=("unbalance", "warning")), False)
    client = create_app(board, loopback=True).test_client()

    def names(query):
        html = client.get(f"/live?{query}").json["html"]["assets"]
        return [name for name in ("fan", *(f"p{n:03}" for n in range(250))) if f">{name}<" in html]

    pages = [names(f"page={number}") for number in (1, 2, 3)]
    assert ([len(page) for page in pages], len(set().union(*pages)), pages[0][0]) == ([100, 100, 51], 251, "fan")
    assert (names("page=99"), names("page=x")) == (pages[2], pages[0])
    assert names("q=YARD") == names("q=unbalance+warning") == names("show=unacknowledged") == ["fan"]
    assert (names("q=hall+p12"), names("show=unwatched")) == ([f"p{n}" for n in range(120, 130)], [])
    assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 421


def test_an_offline_alarm_is_found_by_its_stage_and_among_those_not_watched():
    board = board_with(
        (HEALTH, asset_message("pump", finding=("bearing", "alarm"), stage=3)), (AVAILABILITY, b"offline")
    )
    board.hear("bearingd/yard/fan-3/health", asset_message("fan-3", stage=1), False)
    client = create_app(board, loopback=True).test_client()
    for query in ("q=gateway+offline", "q=Stage+3", "q=badly", "show=unwatched"):
        html = client.get(f"/live?{query}").json["html"]["assets"]
        assert (">pump<" in html, ">fan-3<" in html) == (True, False)
    sections = weekly_report(board.survey(False)).split("<h2>")
    assert [section.partition(" (")[0] for section in sections if ">pump<" in section] == [
        "New this week",
        "Not watched",
    ]
