"""Decides when an asset's waveforms are saved."""

import math
import time
from collections.abc import Sequence

from bearingd.bearings import Bearing
from bearingd.config import AssetConfig, Config
from bearingd.daemon.intake import RING_S, Recent
from bearingd.messages import Health, unix_time
from bearingd.samples import Feed
from bearingd.storage.captures import Capture, CaptureWriter, last_capture_s

TURNS = 60  # of the shaft, which the classifier needs to name a defect
LONGEST_S = 120  # as many at 30 rpm, below which none is named
LARGEST_BYTES = 32e6  # of an asset's samples, which are all held in memory
QUOTA_SHARE = 0.05  # that one capture may grow to
VALUE_BYTES = 4
SAME_SPEED = 0.05
# A bearing finding is captured again at this age, and whenever its age has grown by this factor: 12 times in 2 months.
FIRST_REPEAT_S, REPEAT_FACTOR = 30.0, 3


class Recorder:
    """Saves the seconds before and after a finding is raised, the first with a baseline, and some on a schedule."""

    def __init__(
        self,
        asset: AssetConfig,
        bearings: tuple[Bearing, ...],
        devices: Sequence[tuple[Feed, Recent]],
        writer: CaptureWriter,
        config: Config,
    ) -> None:
        self._asset = asset
        self._bearings = bearings
        self._devices = devices
        self._writer = writer
        self._every_s = every_s = config.storage.capture_every_hours * 3600
        most_bytes = min(LARGEST_BYTES, QUOTA_SHARE * config.storage.capture_mb * 1e6)
        bytes_per_s = sum(VALUE_BYTES * len(feed.channels) * feed.rate_hz for feed, _ in devices)
        self._longest_s = min(int(most_bytes / bytes_per_s), LONGEST_S)
        self._rpm = 0.0
        self._length_s = 0
        self._fit_length(asset.nominal_rpm or math.inf)
        last_s = last_capture_s(config.state_dir, asset.name)
        # From the last capture's date, so that a gateway that is switched off every night still keeps to its schedule.
        self._scheduled_in_s = every_s if last_s is None else min(last_s + every_s - time.time(), every_s)
        self._after_in_s: dict[str, float] = {}  # by severity: until the ring holds only what followed the finding
        self._commissioning_due = False
        self._health: Health | None = None
        self._running_s = 0.0
        self._warned_s: float | None = None  # the age of the bearing's finding
        self._repeat_at_s = FIRST_REPEAT_S

    def note(self, health: Health, elapsed_s: float) -> None:
        previous = self._health
        self._health = health
        self._running_s = self._running_s + elapsed_s if health.status == "running" else 0.0
        self._scheduled_in_s -= elapsed_s
        if health.status == "running":
            self._fit_length(health.rpm)
        for severity in list(self._after_in_s):
            self._after_in_s[severity] -= elapsed_s
            if self._after_in_s[severity] <= 0 and self.save(severity, "after"):
                del self._after_in_s[severity]
        raised = previous and _newly_raised(previous, health)
        if raised and raised not in self._after_in_s:  # findings seconds apart share one pair of captures
            self.save(raised, "before")
            self._after_in_s[raised] = self._length_s
        if previous and previous.hi is None and health.hi is not None:
            self._commissioning_due = True
        standing = self._follow_bearing(health, elapsed_s)
        if self._running_s < self._length_s:
            return  # a spectrum to compare others with must not hold a start or a standstill
        if standing and (self._warned_s or 0) >= self._repeat_at_s and self.save(standing, "during"):
            self._plan_repeat()
        if self._commissioning_due and self.save("commissioning"):
            self._commissioning_due = False
        if self._scheduled_in_s <= 0 and self.save("schedule"):
            self._scheduled_in_s = self._every_s

    def save(self, reason: str, phase: str = "") -> bool:
        """Whether there was anything to save, and room in the queue for it."""
        health = self._health
        if health is None or not self._writer.has_room(len(self._devices)):
            return False
        saved = False
        for feed, inlet in self._devices:
            if (samples := inlet.recent()).size:
                capture = Capture(
                    asset=health.asset,
                    time_s=unix_time(health.time),
                    reason=reason,
                    rate_hz=feed.rate_hz,
                    rpm=health.rpm,
                    fault=health.fault,
                    channels=feed.channels,
                    samples=samples,
                    phase=phase,
                    rpm_source=health.rpm_source,
                    bearings=self._bearings,
                    nominal_rpm=self._asset.nominal_rpm,
                    rpm_range=self._asset.rpm_range,
                )
                self._writer.save(capture)
                saved = True
        return saved

    def _follow_bearing(self, health: Health, elapsed_s: float) -> str | None:
        """The severity of its finding, whose captures are what a fitter's verdict can teach from."""
        finding = next((each for each in health.findings if each.kind == "bearing"), None)
        if finding is None:
            self._warned_s = None
            return None
        if self._warned_s is None:
            self._warned_s = max(unix_time(health.time) - unix_time(finding.since), 0.0)
            self._plan_repeat()
        else:
            self._warned_s += elapsed_s
        return finding.severity

    def _plan_repeat(self) -> None:
        self._repeat_at_s = FIRST_REPEAT_S
        while self._repeat_at_s <= (self._warned_s or 0):
            self._repeat_at_s *= REPEAT_FACTOR

    def _fit_length(self, rpm: float | None) -> None:
        if rpm and not math.isclose(rpm, self._rpm, rel_tol=SAME_SPEED):
            self._rpm = rpm
            seconds = max(min(math.ceil(TURNS * 60 / rpm), self._longest_s), RING_S)
            self._length_s = max(inlet.keep(seconds) for _, inlet in self._devices)


def _newly_raised(previous: Health, health: Health) -> str | None:
    """The severity of the worst finding that is new or has worsened, also under one that stands already."""
    before = {finding.kind: finding.severity for finding in previous.findings}
    for finding in health.findings:
        if before.get(finding.kind) not in (finding.severity, "alarm"):
            return finding.severity
    return None
