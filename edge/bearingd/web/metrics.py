"""/metrics, for Prometheus. A number that is not known has no sample. Dashboards rely on these names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from flask import Response

from bearingd.codes import code
from bearingd.diagnostics import Diagnostics
from bearingd.errors import needs_extra
from bearingd.messages import ChannelReading, Health
from bearingd.web.verdict import BLIND

with needs_extra("metrics"):
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


def _times(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


OF_AN_ASSET: dict[str, tuple[str, Callable[[Health], float | None]]] = {
    "condition": ("0 learning, 1 ok, 2 warning, 3 alarm", lambda health: code("condition", health.condition)),
    "status": ("0 running, 1 stopped, 2 sensor fault, 3 no data", lambda health: code("status", health.status)),
    "fault": ("The damaged part, as Sparkplug's fault_code", lambda health: code("fault", health.fault)),
    "stage": ("0 no damage, 1 early signs, 2 damaged, 3 badly damaged, 4 failing", attrgetter("stage")),
    "hi": ("The health indicator, from 0 as commissioned to 1 failed", attrgetter("hi")),
    "doubling_seconds": (
        "Running time in which the damage doubles",
        lambda health: _times(health.doubling_days, 86400),
    ),
    "speed_rpm": ("Shaft speed", attrgetter("rpm")),
    "temperature_celsius": ("Bearing temperature", attrgetter("temperature_c")),
}
OF_A_CHANNEL: dict[str, tuple[str, Callable[[ChannelReading], float | None]]] = {
    "quality": ("0 is good; as Sparkplug's quality_code", lambda reading: code("channels/quality", reading.quality)),
    "velocity_meters_per_second": ("RMS velocity", lambda reading: _times(reading.velocity_mm_s, 0.001)),
    "rms_g": ("RMS acceleration", attrgetter("rms_g")),
    "impact_g": ("The height of high-frequency impacts", attrgetter("impact_g")),
}
OF_A_GATEWAY: dict[str, tuple[str, Callable[[Diagnostics], float | None]]] = {
    "gateway_problems": ("How many things are wrong with the gateway itself", lambda each: len(each.problems())),
    "broker_connected": ("1 while connected", attrgetter("broker.connected")),
    "outbox_waiting": ("Messages that wait for the broker", attrgetter("outbox.waiting")),
    "outbox_dropped_total": ("Messages that will never be sent", attrgetter("outbox.dropped")),
    "lost_samples_total": ("Of all sources", lambda each: sum(source.lost_samples for source in each.sources)),
}


class Heard(NamedTuple):
    gateway: str
    health: Health
    is_fresh: bool


def metrics(gateways: Mapping[str, Diagnostics | None], assets: Sequence[Heard]) -> Response:
    """A gateway that is not online has no diagnostics."""
    return Response(generate_latest(_Collector(gateways, assets)), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Collector:
    def __init__(self, gateways: Mapping[str, Diagnostics | None], assets: Sequence[Heard]) -> None:
        self._gateways = gateways
        self._assets = assets

    def collect(self) -> Iterator[Metric]:
        gateways = {(name,): diagnostics for name, diagnostics in self._gateways.items()}
        yield _family("gateway_online", "1 while it reports", [], {key: bool(each) for key, each in gateways.items()})
        for name, (meaning, read) in OF_A_GATEWAY.items():
            yield _family(name, meaning, [], {key: read(each) for key, each in gateways.items() if each})

        assets = {(heard.gateway, heard.health.asset): heard for heard in self._assets}
        watched = {key: _is_watched(heard) for key, heard in assets.items()}
        yield _family("watched", "0 while a fault would go unseen, and the rest is only held", ["asset"], watched)
        for name, (meaning, read_health) in OF_AN_ASSET.items():
            yield _family(name, meaning, ["asset"], {key: read_health(heard.health) for key, heard in assets.items()})
        findings = {
            (*key, finding.kind): code("finding/severity", finding.severity)
            for key, heard in assets.items()
            for finding in heard.health.findings
        }
        yield _family("finding", "While it stands: 2 warning, 3 alarm", ["asset", "kind"], findings)

        channels = {
            (*key, name): reading
            for key, heard in assets.items()
            if heard.is_fresh
            for name, reading in heard.health.channels.items()
        }
        for name, (meaning, read_channel) in OF_A_CHANNEL.items():
            values = {key: read_channel(reading) for key, reading in channels.items()}
            yield _family(name, meaning, ["asset", "channel"], values)


def _is_watched(heard: Heard) -> bool:
    health = heard.health
    return heard.is_fresh and health.status not in BLIND and all(each.kind != "unwatched" for each in health.findings)


def _family(name: str, meaning: str, labels: list[str], values: Mapping[Any, float | None]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"bearingd_{name}", meaning, labels=["gateway", *labels])
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, value)
    return family
