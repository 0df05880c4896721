"""An asset's models, its speed, and the frequencies at which its bearings' defects would show."""

from collections.abc import Iterator

from bearingd.bearings import Orders
from bearingd.checks.result import Result
from bearingd.config import AssetConfig, Config
from bearingd.daemon.assembly import feeds
from bearingd.errors import UserError
from bearingd.monitor.network import load_models

UNNAMED = "a defect is still found, but as `unidentified`"


def check_asset(config: Config, asset: AssetConfig) -> Iterator[Result]:
    yield _check_models(config, asset)
    yield _check_speed(asset)
    if not (bearings := asset.bearings()):
        yield Result("warn", asset.name, f"no bearing, orders or geometry: {UNNAMED}")
    for bearing in bearings:
        if bearing.orders:
            yield Result("ok", asset.name, f"{_frequencies(bearing.orders, asset.nominal_rpm)}; from {bearing.origin}")
        elif bearing.is_known:
            yield Result("ok", asset.name, bearing.origin)
        else:
            yield Result("warn", asset.name, f"{bearing.origin}, so {UNNAMED}. Give its orders, from the maker")


def _check_models(config: Config, asset: AssetConfig) -> Result:
    try:
        models = load_models(asset.model)
        for network in models:
            network.require_fit(asset.name, feeds(config, asset))
    except UserError as error:
        return Result("FAIL", asset.name, str(error))
    origins = (
        f"{kind} {network.digest} ({network.path if network.path.parent == asset.model else 'shipped'})"
        for kind, network in models.by_kind().items()
    )
    return Result("ok", asset.name, f"models fit: {', '.join(origins)}")


def _check_speed(asset: AssetConfig) -> Result:
    if asset.tachometer:
        return Result("ok", asset.name, f"speed from the tachometer on {asset.tachometer.channel}")
    if asset.speed:
        return Result("ok", asset.name, "speed from the plant's signal")
    if asset.rpm_range:
        lowest, highest = asset.rpm_range
        return Result("ok", asset.name, f"speed from the vibration, between {lowest:.0f} and {highest:.0f} rpm")
    advice = "the speed is sought in the vibration alone, which is slower and less sure. Give the nameplate's rpm"
    return Result("warn", asset.name, f"no rpm, speed signal or tachometer: {advice}")


def _frequencies(orders: Orders, rpm: float | None) -> str:
    lines = {"BPFO": orders.bpfo, "BPFI": orders.bpfi, "2×BSF": 2 * orders.bsf, "FTF": orders.ftf}
    if rpm:
        return ", ".join(f"{line} {order * rpm / 60:.1f}" for line, order in lines.items()) + f" Hz at {rpm:g} rpm"
    return ", ".join(f"{line} {order:.3f}" for line, order in lines.items()) + " times shaft speed"
