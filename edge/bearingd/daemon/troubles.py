"""An asset's health as the troubles that people are told of."""

from collections.abc import Iterable, Iterator
from urllib.parse import urlencode

from msgspec.structs import replace

from bearingd.codes import STAGES
from bearingd.config import AssetConfig, Config
from bearingd.messages import DEFECTS, Health
from bearingd.notify.ledger import Observed
from bearingd.notify.notice import Trouble
from bearingd.web.verdict import concerns
from bearingd.web.wording import sentence


def observe(config: Config, latest: Iterable[Health]) -> Observed:
    assets = {asset.name: asset for asset in config.assets}
    return {
        health.asset: list(_troubles(config, assets[health.asset], health))
        for health in latest
        if health.asset in assets  # a reload may be half done
    }


def _troubles(config: Config, asset: AssetConfig, health: Health) -> Iterator[Trouble]:
    if not (health.findings or health.stage):
        return
    page = config.web.address if config.web else None
    early_signs = Trouble(
        gateway=config.gateway,
        machine=asset.machine,
        asset=asset.name,
        tag=asset.tag,
        description=asset.description,
        kind="bearing",
        severity="notice",
        finding="Early signs of bearing damage",
        evidence=sentence(health.reason),
        next_step=STAGES[1].next_step,
        since=health.time,
        link=page and f"{page.removesuffix('/')}/asset?{urlencode({'asset': asset.name})}",
    )
    troubles = {"bearing": early_signs} if health.stage else {}
    for title, finding in concerns(health):
        troubles[finding.kind] = replace(
            early_signs,
            kind=finding.kind,
            severity=finding.severity,
            finding=title,
            evidence=sentence(finding.reason),
            next_step=finding.advice,
            since=finding.since,
            acknowledged=finding.acknowledged,
        )
    if bearing := troubles.pop("bearing", None):
        yield replace(
            bearing,
            stage=health.stage,
            doubling_days=health.doubling_days,
            fault=health.fault,
            bearing=health.bearing,
            strongest_at=health.strongest_at or (asset.name if health.fault in DEFECTS else None),
        )
    yield from troubles.values()
