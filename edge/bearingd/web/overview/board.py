"""The newest message of each gateway and asset, and whether it can still be believed.

Anyone who may publish to the broker can write here, so every message is checked, and all that is kept is bounded.
"""

import math
import re
import socket
import textwrap
import threading
import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec

from bearingd.codes import STAGES
from bearingd.config.base import require_name
from bearingd.config.gateway import WEB_ADDRESS
from bearingd.diagnostics import Diagnostics
from bearingd.messages import SCHEMA, Health, unix_time
from bearingd.ports import is_loopback
from bearingd.web.verdict import Verdict, verdict

SILENT_S = 15.0  # an asset reports every second, and a gateway every ten; `by_exception` adds its heartbeat
LONGEST_HEARTBEAT_S = 86400.0
CLOCK_SLACK_S = 5.0  # a retained message from further in the future than this has an unknown age
LARGEST_MESSAGE_BYTES = 64 * 1024  # the diagnostics of 128 sources, or the health of 100 channels
MOST_ENTRIES = 20_000  # gateways and assets together
MOST_BYTES = 64 * 2**20  # of their messages
LATEST_TIME_S = 2**33  # the year 2242

Presence = Literal["offline", "silent", "online"]


class GatewayRow(NamedTuple):
    name: str
    presence: Presence
    assets: int
    problems: list[str]
    diagnostics: Diagnostics | None
    link: str | None


class AssetRow(NamedTuple):
    gateway: str
    health: Health
    verdict: Verdict
    link: str | None
    is_fresh: bool


class Survey(NamedTuple):
    """The whole plant at one moment, worst first."""

    gateways: list[GatewayRow]
    assets: list[AssetRow]
    problems: list[str]  # of the overview itself


@dataclass(slots=True)
class _Asset:
    health: Health | None = None  # the last that could be read
    readable: bool = True
    heard_at: float = -math.inf  # monotonic
    size: int = 0


@dataclass(slots=True)
class _Gateway:
    availability: bytes = b""
    diagnostics: Diagnostics | None = None
    heard_at: float = -math.inf
    reported_at: float = -math.inf  # when health last came that was not retained
    size: int = 0
    assets: dict[str, _Asset] = field(default_factory=dict)


class Board:
    """Written by the broker's thread, and read by the page's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._gateways: dict[str, _Gateway] = {}
        self._entries = 0
        self._bytes = 0
        self._overflowed = False
        self.broker_problem: str | None = "still connecting to the broker"
        self._decode_health = msgspec.json.Decoder(Health).decode

    def set_broker_problem(self, problem: str | None) -> None:
        self.broker_problem = problem

    def gateways(self) -> list[GatewayRow]:
        now = time.monotonic()
        with self._lock:
            return [_gateway_row(name, gateway, now, False, False) for name, gateway in self._gateways.items()]

    def quiet_gateways(self, since: float) -> list[str]:
        """Those that have not shown, since then, that all their assets report of their own accord."""
        with self._lock:
            return [
                name
                for name, gateway in self._gateways.items()
                if gateway.reported_at < since or _heartbeat_s(gateway) or _missing(gateway)
            ]

    def hear(self, topic: str, payload: bytes, retained: bool) -> None:
        """An empty payload withdraws a retained message, as when an asset is removed."""
        with self._lock:
            match topic.split("/"):
                case ["bearingd", name, asset, "health"] if gateway := self._gateway(name):
                    self._hear_health(gateway, asset, payload, retained)
                case ["bearingd", name, "diagnostics"] if gateway := self._gateway(name):
                    self._hear_diagnostics(gateway, payload, retained)
                case ["bearingd", name, "availability"] if gateway := self._gateway(name):
                    gateway.availability = payload[:16]
                case _:
                    return
            if not (gateway.availability or gateway.diagnostics or gateway.assets):
                del self._gateways[name]
                self._entries -= 1

    def survey(self, on_loopback: bool) -> Survey:
        """`on_loopback`: the viewer is on this host, and so can follow links to pages that are served only here."""
        now = time.monotonic()
        broker_problem = self.broker_problem
        gateways: list[GatewayRow] = []
        heard = []
        with self._lock:
            incomplete = [name for name, gateway in self._gateways.items() if _missing(gateway)]
            for name, gateway in self._gateways.items():
                gateways.append(row := _gateway_row(name, gateway, now, bool(broker_problem), on_loopback))
                for asset_name, asset in gateway.assets.items():
                    overdue = now - asset.heard_at > SILENT_S + _heartbeat_s(gateway)
                    doubt = _doubt(row, bool(broker_problem), asset.readable, overdue)
                    heard.append((row, asset.health or _never_read(asset_name), doubt))
        assets = [
            AssetRow(row.name, health, _verdict(health, row, doubt), _asset_link(row.link, health.asset), not doubt)
            for row, health, doubt in heard
        ]
        assets.sort(key=lambda row: (row.verdict.sort_key, row.gateway))
        gateways.sort(key=lambda row: (row.presence == "online", not row.problems, row.name))
        problems = [broker_problem] if broker_problem else []
        if incomplete:
            problems.append(f"nothing is known of some assets of {textwrap.shorten(', '.join(incomplete), 200)}")
        if self._overflowed:
            problems.append("the broker has more gateways and assets than the overview can hold: some are missing")
        return Survey(gateways, assets, problems)

    def _gateway(self, name: str) -> _Gateway | None:
        if name not in self._gateways and self._admit(name):
            self._gateways[name] = _Gateway()
        return self._gateways.get(name)

    def _admit(self, name: str) -> bool:
        """Counts in a new gateway or asset, if the name is one that a config could give and there is room."""
        try:
            require_name("name", name)
        except ValueError:
            return False
        if self._entries >= MOST_ENTRIES:
            self._overflowed = True
            return False
        self._entries += 1
        return True

    def _require_room(self, payload: bytes, replaced_bytes: int) -> None:
        if len(payload) > LARGEST_MESSAGE_BYTES:
            raise ValueError("too large")
        if self._bytes - replaced_bytes + len(payload) > MOST_BYTES:
            self._overflowed = True
            raise ValueError("no room")

    def _hear_health(self, gateway: _Gateway, name: str, payload: bytes, retained: bool) -> None:
        if not payload:
            if removed := gateway.assets.pop(name, None):
                self._entries -= 1
                self._bytes -= removed.size
            return
        if name not in gateway.assets and not self._admit(name):
            return
        asset = gateway.assets.setdefault(name, _Asset())
        try:
            self._require_room(payload, asset.size)
            health = self._decode_health(payload)
            _require_plausible(health, name)
        except (ValueError, RecursionError):
            asset.readable = False
            return
        if health.historical:  # a backlog says nothing of the present
            return
        self._bytes += len(payload) - asset.size
        asset.health = health
        asset.readable = True
        asset.size = len(payload)
        asset.heard_at = max(asset.heard_at, _sent_at(health.time, retained))
        gateway.heard_at = max(gateway.heard_at, asset.heard_at)
        if not retained:
            gateway.reported_at = asset.heard_at

    def _hear_diagnostics(self, gateway: _Gateway, payload: bytes, retained: bool) -> None:
        self._bytes -= gateway.size
        gateway.diagnostics = None
        gateway.size = 0
        try:
            self._require_room(payload, 0)
            diagnostics = msgspec.json.decode(payload, type=Diagnostics)
            _require_time(diagnostics.time)
        except (ValueError, RecursionError):
            return
        self._bytes += len(payload)
        gateway.diagnostics = diagnostics
        gateway.size = len(payload)
        gateway.heard_at = max(gateway.heard_at, _sent_at(diagnostics.time, retained))


def _require_time(iso: str) -> None:
    if not (iso.endswith("Z") and 0 <= unix_time(iso) < LATEST_TIME_S):
        raise ValueError("not a time in UTC")


def _require_plausible(health: Health, name: str) -> None:
    """What the types leave open, and the page relies on."""
    if health.schema != SCHEMA or health.asset != name or not 0 <= (health.hi or 0) <= 1:
        raise ValueError("not this asset's health")
    if (health.stage or 0) not in range(len(STAGES)):
        raise ValueError("no such stage")
    for iso in (health.time, health.assessed_at, *(finding.since for finding in health.findings)):
        if iso is not None:
            _require_time(iso)


def _sent_at(iso: str, retained: bool) -> float:
    """A live message is new whatever the gateway's clock says. A retained one has only its time stamp to show."""
    age_s = time.time() - unix_time(iso) if retained else 0.0
    return time.monotonic() - age_s if age_s > -CLOCK_SLACK_S else -math.inf


def _heartbeat_s(gateway: _Gateway) -> float:
    stated_s = gateway.diagnostics.heartbeat_s if gateway.diagnostics else None
    return min(max(stated_s or 0.0, 0.0), LONGEST_HEARTBEAT_S)


def _missing(gateway: _Gateway) -> int:
    """How many of the assets that it says it has were never heard of."""
    stated = gateway.diagnostics.assets if gateway.diagnostics else None
    return max((stated or 0) - len(gateway.assets), 0)


def _gateway_row(name: str, gateway: _Gateway, now: float, broker_lost: bool, on_loopback: bool) -> GatewayRow:
    presence: Presence = "online"
    if gateway.availability not in (b"online", b""):
        presence = "offline"
    elif broker_lost or now - gateway.heard_at > SILENT_S + _heartbeat_s(gateway):
        presence = "silent"
    diagnostics = gateway.diagnostics
    problems = diagnostics.problems() if diagnostics and presence == "online" else []
    link = _page_link(diagnostics, on_loopback) if diagnostics else None
    return GatewayRow(name, presence, len(gateway.assets), problems, diagnostics, link)


def _doubt(gateway: GatewayRow, broker_lost: bool, readable: bool, overdue: bool) -> str:
    """Why an asset's last message may no longer be true; empty if it can be believed."""
    if broker_lost:
        return "The overview cannot hear the broker"
    if not readable:
        return "Its last message cannot be read"
    if gateway.presence != "online":
        return f"Gateway {gateway.name} is {gateway.presence}"
    return f"Gateway {gateway.name} no longer reports this asset" if overdue else ""


def _verdict(health: Health, gateway: GatewayRow, doubt: str) -> Verdict:
    if not doubt:
        return verdict(health)
    said = verdict(health, unheard="offline" if gateway.presence == "offline" else "silent")
    return said._replace(reason=f"{doubt}.")


def _page_link(diagnostics: Diagnostics, on_loopback: bool) -> str | None:
    url = diagnostics.page_url
    if not url or not re.match(WEB_ADDRESS, url):
        return None
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return None
    if is_loopback(host) and not (on_loopback and diagnostics.hostname == socket.gethostname()):
        return None  # it would lead to the viewer's own computer
    return url.removesuffix("/") + "/"


def _asset_link(page: str | None, asset: str) -> str | None:
    return page and f"{page}asset?{urlencode({'asset': asset})}"


def _never_read(asset: str) -> Health:
    """Stands in for an asset that has sent nothing readable, so that it still has a row."""
    unknown = dict.fromkeys(field.name for field in msgspec.structs.fields(Health) if field.required)
    known = {
        "schema": SCHEMA,
        "asset": asset,
        "epoch": "",
        "seq": 0,
        "historical": False,
        "time": "1970-01-01T00:00:00.000Z",
        "clock_synced": False,
        "lost_samples": 0,
        "status": "no_data",
        "condition": "learning",
        "reason": "nothing is known of it",
        "baseline": "learning",
        "maintenance": False,
        "fault": "unknown",
        "evidence": (),
        "channels": {},
    }
    return msgspec.convert(unknown | known, Health)
