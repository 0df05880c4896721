"""Converts the state that an earlier release saved. A monitor reads only today's format."""

from collections.abc import Mapping

from bearingd.config.asset import AssetConfig
from bearingd.monitor.migration import first, second


def migrated(saved: Mapping[str, bytes], asset: AssetConfig) -> dict[str, bytes]:
    """The parts to save in place of older ones, with an empty one for each that goes. Empty if there are none.

    Raises StateError if a part cannot be decoded.
    """
    return first.converted(saved, asset) or second.converted(saved, asset)
