"""The lines behind a diagnosis, for a person to check."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bearingd.bearings import bearings_striking_at
from bearingd.messages import DEFECTS, Diagnosis, Evidence, Strikes
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis
from bearingd.monitor.detectors.defects.families import (
    FAULTS,
    HARMONICS,
    PLAIN_WEIGHT,
    STRIKE_ORDERS,
    Family,
    FamilySearch,
)
from bearingd.monitor.detectors.defects.odds import UNFITTING

LineAmplitudes = tuple[float, float, float, float]  # of the envelope in g, at BPFO, BPFI, 2×BSF and FTF

SHOWN_DB = 8.0  # a lower line is not worth quoting
GROWN_DB = 3.0  # nor is less growth
CHANCE_RATIO = 11.0  # by which the tallest noise in one run's search exceeds the floor
MOST_BEARINGS = 6
PARTS = {"inner_race": "inner-race", "outer_race": "outer-race", "rolling_element": "rolling-element", "cage": "cage"}


def cited_lines(search: FamilySearch, family: Family) -> tuple[tuple[Evidence, ...], float | None]:
    """The family's lines in the channel that shows them best, and the RMS of its strikes in g."""
    spectra, defect = search.spectra, family.defect
    bins = spectra.bins(HARMONICS * family.rate_hz)
    near = np.minimum(bins[bins > 0, None] + np.arange(-1, 2), len(spectra.raw) - 1)
    if not len(near):
        return (), None
    weights = np.where(np.arange(len(spectra.power)) < spectra.whitened, 1, (1 + PLAIN_WEIGHT) / 2)
    weights[spectra.whitened - 1] = 0  # the mean of all channels has no name
    view = int((search.heights[near].max(axis=1).sum(axis=0) * weights).argmax())
    found = near[np.arange(len(near)), spectra.ratios(view, near).argmax(axis=1)]
    ratios = spectra.power[:, found] / spectra.floor[:, found]
    lines = [
        Evidence(
            line=f"{k * defect.multiple}×{defect.line}".removeprefix("1×"),
            channel=spectra.channels[view],
            expected_hz=round(k * defect.order * search.speed.hz, 2),
            found_hz=round(float(place * spectra.bin_hz), 2),
            height_db=round(float(10 * np.log10(ratio + 1e-3)), 1),
        )
        for k, (place, ratio) in enumerate(zip(found, ratios[view], strict=True), 1)
    ]
    # Short strikes that hold a share of a band's power modulate its envelope by twice that share.
    shares = np.sqrt((np.maximum(ratios - CHANCE_RATIO, 0) * spectra.floor[:, found]).max(axis=1)) / 2
    impact_g = float(np.sqrt((np.minimum(shares, 1) * spectra.power_g2).max()))
    return tuple(line for line in lines if line.height_db >= SHOWN_DB), float(f"{impact_g:.3g}") or None


def describe_strikes(
    analysis: EnvelopeAnalysis, family: Family, resemblance: Mapping[str, float], catalogue: Path | None
) -> Strikes:
    """An outer race has sidebands too when the load turns, so a part that no known bearing fits counts for less."""
    rate_hz = _fundamental_hz(analysis.search, family)
    if not (analysis.speed and analysis.speed.stands_alone):
        return Strikes(round(rate_hz, 2))
    order = rate_hz / analysis.speed.hz
    matches = bearings_striking_at(order, catalogue=catalogue)
    fitting = {match.part for match in matches}
    part = max(resemblance, key=lambda part: resemblance[part] * (1 if part in fitting else UNFITTING))
    names = tuple(match.name for match in matches if match.part == part)
    return Strikes(round(rate_hz, 2), round(order, 3), part, names[:MOST_BEARINGS])


def _fundamental_hz(search: FamilySearch, family: Family) -> float:
    """Strikes that are slower than any of this shaft's bearings' were found by a harmonic."""
    heights = search.heights[:, family.view]
    own = heights[search.spectra.bins(HARMONICS[:2] * family.rate_hz)].mean()
    for multiple in (4, 3, 2):
        between = heights[search.spectra.bins(np.array([1, multiple + 1]) * family.rate_hz / multiple)].min()
        if between >= 0.9 * own and family.rate_hz / multiple < STRIKE_ORDERS[0] * search.speed.hz:
            return family.rate_hz / multiple
    return family.rate_hz


def line_amplitudes_g(analysis: EnvelopeAnalysis, bearing: int) -> dict[str, LineAmplitudes]:
    """Each channel's plain envelope, in its strongest band."""
    inner, outer, element, cage = analysis.families[bearing * len(DEFECTS) : (bearing + 1) * len(DEFECTS)]
    spectra = analysis.search.spectra
    bins = spectra.bins([family.rate_hz if family else 0 for family in (outer, inner, element, cage)])
    # A sine of mean square P whose power swells by a share d has an envelope line of d/2 × sqrt(2P).
    amplitudes_g = np.sqrt(spectra.power[:, bins] * spectra.power_g2[:, None] / 2) * (bins > 0)
    return {
        name: tuple(amplitudes_g[views[views >= spectra.whitened]].max(axis=0).tolist())
        for name, views in spectra.views_by_channel().items()
    }


def reason(diagnosis: Diagnosis, growth_db: float = 0.0) -> str:
    """What was measured, in lower case."""
    fault, strikes, lines = diagnosis.fault, diagnosis.strikes, diagnosis.evidence
    if fault not in FAULTS:
        return "" if fault in ("normal", "unknown") else site_reason(fault)
    text = f"{PARTS[fault]} defect" if fault in PARTS else "unidentified defect"
    if diagnosis.bearing:
        text += f" in the {diagnosis.bearing}"
    if not lines:
        return f"{text}: strikes in bursts, too irregular to make a line" if fault == "rolling_element" else text
    over = f"{max(line.height_db for line in lines):.0f} dB above the noise floor"
    if growth_db >= GROWN_DB:
        over = f"{growth_db:.0f} dB above this machine's normal"
    what = "strikes" if strikes or lines[0].line in ("BPFO", "BPFI", "2×BSF", "FTF") else lines[0].line
    text += f": {what} at {strikes.rate_hz if strikes else lines[0].found_hz:.1f} Hz on {lines[0].channel}, {over}"
    if diagnosis.estimated_order:
        return f"{text}; its order of {diagnosis.estimated_order:.2f} is estimated"
    return f"{text}; {strikes.order:.2f} a turn fits no given bearing" if strikes and strikes.order else text


def site_reason(label: str) -> str:
    return f"{label.replace('_', ' ')}, as this site's own model knows it"
