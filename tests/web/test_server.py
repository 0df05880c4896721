import csv
import errno
import io
import json
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest

from bearingd.errors import ConfigError
from bearingd.web import app, pacing
from tests.support import free_port, wait_for
from tests.support.messages import event
from tests.support.page import Plant, inspected, serving

FORMULA = '=cmd|"ü"!A1'


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    plant = Plant(tmp_path_factory.mktemp("state"), {"pump": inspected(), FORMULA: inspected(), "..": inspected()})
    plant.add_history(FORMULA, days=0.1)
    plant.add_events(event(asset=FORMULA, reason="@SUM(A1)"))
    return plant


@pytest.fixture(scope="module")
def ask(plant):
    with serving(plant) as server:

        def ask(path, method="GET", headers={}, body=None, **query):  # noqa: B006
            with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
                connection.request(method, f"{path}?{urlencode(query)}", body, headers)
                response = connection.getresponse()
                response.body = response.read()
                return response

        yield ask


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("[::1]", 200),
        ("127.0.0.1", 200),
        ("plant.example", 421),
        ("localhost.example", 421),
    ],
)
def test_on_loopback_only_loopback_names_are_answered(ask, host, status):
    assert ask("/", headers={"Host": host}).status == status
    assert ask("/", headers={"Host": "["}).status in (400, 421)  # some releases of waitress refuse it themselves


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_it_is_read_only(ask, method):
    assert ask("/asset", method, asset="pump").status == 405


def test_large_requests_are_refused(ask):
    assert ask("/", "POST", {"Content-Length": "1000000"}).status == 413
    assert ask("/", headers={"Cookie": "x" * 33_000}).status == 431


@pytest.mark.parametrize("path", ["/", "/live/overview", "/static/live.js", "/plotly.js", "/missing"])
def test_every_answer_forbids_other_origins(ask, path):
    assert ask(path).getheader("Content-Security-Policy").startswith("default-src 'none'; script-src 'self';")


def test_mistakes_in_an_address_are_named(ask):
    assert b"no such asset" in ask("/asset", asset="fan").body
    assert b"hour, day" in ask("/live/history", asset="pump", span="nan").body
    assert ask("/asset", asset="..").status == 200


def test_a_capture_downloads_and_nothing_else_on_the_disk_does(ask, plant):
    path = plant.add_capture("pump", time.time())
    assert np.load(io.BytesIO(ask("/capture", asset="pump", file=path.name).body))["rate_hz"] == 25600
    assert ask("/capture", asset="pump", file="../../bearingd.db").status == 404
    assert ask("/capture", asset="..", file=path.name).status == 404


def test_csv_keeps_names_and_reasons_as_text(ask):
    history, events = (
        list(csv.DictReader(io.StringIO(ask(path, asset=FORMULA).body.decode("utf-8-sig"))))
        for path in ("/history.csv", "/events.csv")
    )
    assert len(history) == 864
    assert {row["asset"] for row in history} == {f"'{FORMULA}"}
    assert [row["reason"] for row in events] == ["'@SUM(A1)"]


def test_a_stalled_monitor_is_reported_and_not_waited_for(ask, plant, monkeypatch):
    monkeypatch.setattr(plant, "stalled_at", time.time() - 100)
    update = json.loads(ask("/live/asset", asset="pump").body)
    assert update["stale_s"] >= 100
    assert update["charts"] == {}


def test_a_taken_port_is_a_config_error_and_closing_frees_it(plant):
    port = free_port()
    with serving(plant, port), pytest.raises(ConfigError, match=rf"port {port}: .*in use.*\[web\]"):
        serving(plant, port)
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.skipif(sys.platform != "linux", reason="needs IP_FREEBIND")
def test_an_address_that_is_not_up_yet_does_not_stop_the_daemon(plant, monkeypatch):
    def not_up(*_, **__):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    port = free_port()
    monkeypatch.setattr(socket, "create_server", not_up)
    with serving(plant, port), closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/")
        assert connection.getresponse().status == 200


def test_nothing_heavy_is_loaded_until_someone_looks():
    code = (
        "import sys; from bearingd.web.server import serve, WebConfig;"
        f"serve(None, WebConfig(port={free_port()})).close();"
        "print({'flask', 'jinja2', 'plotly', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "set()"


def test_a_missing_extra_is_answered_with_the_command(plant, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(ConfigError, match=r'pip install "\.\[web\]"'):
        serving(plant)


def test_endless_downloads_leave_the_page_alive_and_end_when_they_are_abandoned(plant, monkeypatch):
    writing = []

    def endless(_history, _asset, file):
        writing.append(file)
        try:
            while True:
                file.write("x" * 1000)
        finally:
            writing.remove(file)

    def get(path):
        connection = HTTPConnection(urlsplit(server.url).netloc, timeout=60)
        connection.request("GET", path)
        return closing(connection)

    monkeypatch.setattr(app, "write_history_csv", endless)
    with serving(plant) as server:
        with get("/history.csv?asset=pump"), get("/history.csv?asset=pump"):
            wait_for(lambda: len(writing) == 2)
            with get("/events.csv?asset=pump") as third, get("/") as page:
                assert (third.getresponse().status, page.getresponse().status) == (503, 200)
        wait_for(lambda: not writing)
        with get("/events.csv?asset=pump") as later:
            assert later.getresponse().status == 200


def test_viewers_get_no_more_than_their_share_of_the_processor(monkeypatch):
    class Clock:
        wall_s, used_s = 1000.0, 0.0
        monotonic, thread_time = (lambda self: self.wall_s), (lambda self: self.used_s)

        def sleep(self, seconds):
            self.wall_s += seconds

    clock, pacer = Clock(), pacing.Pacer()
    monkeypatch.setattr(pacing, "time", clock)
    for request in range(2000):
        with pacer:
            clock.used_s += 0.02
            clock.wall_s += 0.02
        if request == 5:
            assert clock.wall_s - 1000 == pytest.approx(clock.used_s)  # the first few did not wait
    assert clock.used_s / (clock.wall_s - 1000) == pytest.approx(pacing.SHARE, rel=0.02)


def test_the_page_and_the_report_give_each_past_bearings_lead_and_the_fitters_verdict(plant, ask):
    plant.add_events(
        event(1, kind="finding", reason="bearing: strikes"),
        event(7201, kind="command", after="replaced", found="outer_race", reason="<b>spalled"),
        event(7300, kind="finding", reason="bearing: strikes"),
        event(7400, kind="command", after="replaced", found="nothing"),
    )
    front, report = (ask(path, asset="pump").body.decode() for path in ("/", "/report.html"))
    assert "2 replaced; confirmed: 1; false warning: 1." in front
    for text in (front, report):
        assert all(words in text for words in ("outer-race", "Warned 2 h before", "False warning", "&lt;b&gt;sp"))
