"""The values that monitors publish and obey."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

SCHEMA = 1

Status = Literal["running", "stopped", "sensor_fault", "no_data"]
Condition = Literal["learning", "ok", "warning", "alarm"]
Quality = Literal["good", "settling", "clipped", "loose", "flat", "stuck", "non_finite", "garbled", "no_data"]
Cause = Literal["bearing_like", "broadband", "tonal"]
Maturity = Literal["learning", "provisional", "settled"]
VelocityCondition = Literal["ok", "warning", "alarm"]
Zone = Literal["A", "B", "C", "D"]
UnknownBecause = Literal["no_speed", "no_geometry", "too_little_data", "unfamiliar", "inconclusive", "low_bandwidth"]
CommandName = Literal[
    "replaced", "inspected", "sensor_replaced", "accept", "maintenance", "capture", "acknowledge", "lubricated"
]
Found = Literal["inner_race", "outer_race", "rolling_element", "cage", "other", "nothing"]
Severity = Literal["warning", "alarm"]
RpmSource = Literal["signal", "tachometer", "vibration", "nominal"]
FindingKind = Literal[
    "bearing",
    "lubrication",
    "unbalance",
    "misalignment",
    "looseness",
    "gear",
    "flow",
    "vibration",
    "temperature",
    "sensor",
    "unwatched",
]

DEFECTS = ("inner_race", "outer_race", "rolling_element", "cage")


def iso_time(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def unix_time(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp()


class ChannelReading(Struct, frozen=True):
    """One sensor, after removing the mean. `level` is the DBN's output before SZLMP."""

    level: float | None
    rms_g: float | None
    peak_g: float | None
    kurtosis: float | None
    velocity_mm_s: float | None
    quality: Quality
    velocity_1x_mm_s: float | None = None
    velocity_2x_mm_s: float | None = None
    impact_g: float | None = None  # the height that high-frequency impacts reach again and again
    bpfo_g: float | None = None  # the envelope's amplitude at each defect order; `bsf_g` is at twice the spin
    bpfi_g: float | None = None
    bsf_g: float | None = None
    ftf_g: float | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """One thing that needs attention. A message has at most one of each kind."""

    kind: FindingKind
    severity: Severity
    since: str
    acknowledged: bool = False
    acknowledged_by: str | None = None
    reason: str  # what was measured
    advice: str = ""  # the next step, as whole sentences


class Evidence(Struct, frozen=True):
    """One line in an envelope spectrum, and its height above the local noise floor."""

    line: str  # "BPFO", "2×BPFO", ...
    channel: str
    expected_hz: float
    found_hz: float
    height_db: float


class Strikes(Struct, frozen=True):
    """Steady strikes that are out of step with the shaft and fit none of the given orders."""

    rate_hz: float
    order: float | None = None  # null without a credible speed
    suggests: str | None = None  # the damaged part that their sidebands point to
    bearings: tuple[str, ...] = ()  # those in the catalogue that would strike at this order


class Diagnosis(Struct, frozen=True):
    """The classifier's accumulated verdict. `rpm` is the shaft speed that the evidence was found at."""

    fault: str
    confidence: float | None
    unknown_because: UnknownBecause | None = None
    rpm: float | None = None
    evidence: tuple[Evidence, ...] = ()
    impact_g: float | None = None  # amplitude of the named defect's lines, comparable between bearings
    bearing: str | None = None  # which of the asset's bearings has the defect
    strikes: Strikes | None = None  # with the fault `unidentified`
    estimated_order: float | None = None  # the named part's strikes a turn, where that was estimated and not given


class RemainingLife(Struct, frozen=True):
    """Running time until `hi` reaches failure, with its interval."""

    hours: float
    low_hours: float
    high_hours: float


class Health(Struct, frozen=True, kw_only=True):
    """The state of one bearing, once a second."""

    schema: int
    asset: str
    epoch: str
    seq: int
    historical: bool
    time: str
    clock_synced: bool
    sample: int | None
    lost_samples: int
    status: Status
    rpm: float | None
    assessed_at: str | None
    condition: Condition
    reason: str  # why the asset is in this state, as a sentence for a technician
    hi: float | None
    rise_db: float | None  # the rise that `hi` stands for
    cause: Cause | None
    baseline: Maturity
    maintenance: bool
    fault: str
    confidence: float | None
    unknown_because: UnknownBecause | None
    evidence: tuple[Evidence, ...]
    impact_g: float | None
    strongest_at: str | None  # the asset of this `machine` where the defect is strongest
    velocity_condition: VelocityCondition | None
    velocity_zone: Zone | None
    remaining_life: RemainingLife | None
    channels: dict[str, ChannelReading]
    findings: tuple[Finding, ...] = ()  # worst first; `condition` is the first one's severity
    rpm_source: RpmSource | None = None
    operating_state: int | None = None  # which learned state the vibration is compared with, from 1
    bearing: str | None = None  # which of the asset's bearings `fault` is about
    strikes: Strikes | None = None
    temperature_c: float | None = None
    stage: int | None = None  # of the bearing, 0 to 4: see `codes.STAGES`
    doubling_days: float | None = None  # the running time in which the damage's level is doubling
    rpm_found: float | None = None  # another speed that the lines fit, while `rpm` is in doubt
    estimated_order: float | None = None  # the named part's strikes a turn, where that was estimated and not given


class Stamp(Struct, frozen=True):
    """What a monitor's owner knows of a message, and the monitor does not."""

    epoch: str
    seq: int
    time: str
    sample: int | None
    lost_samples: int = 0
    clock_synced: bool = True


class Change(Struct, frozen=True):
    """An event before it has an asset, an id and a time."""

    kind: str  # condition, finding, stage, status, fault, quality, velocity, baseline, command, store, and so on
    before: str | None
    after: str | None
    reason: str


class Event(Struct, frozen=True, kw_only=True):
    """Something that changed, with the reason in words."""

    schema: int
    asset: str
    id: str
    time: str
    historical: bool
    kind: str
    before: str | None = field(name="from")
    after: str | None = field(name="to")
    reason: str
    tag: str | None = None  # the plant's own name for the asset
    description: str | None = None
    found: Found | None = None  # this and `life`: as the command that it answers gave them
    life: int | None = None


class Command(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An operator's instruction. An `id` is obeyed once. `seconds` is how long `maintenance` lasts; 0 ends it.

    `acknowledge` takes the `name` of who saw it, and the `kind` of one finding; without a kind it covers them all.
    `found` is the damage in the bearing that came out. `inspected` gives or corrects it later, for the bearing that
    was last `replaced`, or for an earlier `life`, counted from 1.
    """

    id: Annotated[str, Meta(min_length=1, max_length=64)]
    command: CommandName
    channel: Annotated[str, Meta(max_length=64)] | None = None
    note: Annotated[str, Meta(max_length=500)] | None = None
    seconds: Annotated[float, Meta(ge=0, le=7 * 86400)] | None = None
    name: Annotated[str, Meta(min_length=1, max_length=64)] | None = None
    kind: FindingKind | None = None
    found: Found | None = None
    life: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None

    def __post_init__(self) -> None:
        """Ignored, these would turn a slip into a `replaced` or an `accept` that is wider than was meant, and final."""
        if self.channel is not None and self.command != "sensor_replaced":
            raise ValueError(f"a channel is for sensor_replaced, not {self.command}")
        if self.seconds is not None and self.command != "maintenance":
            raise ValueError(f"a length of time is for maintenance, not {self.command}")
        if self.kind is not None and self.command != "acknowledge":
            raise ValueError(f"a kind of finding is for acknowledge, not {self.command}")
        if self.found is not None and self.command not in ("replaced", "inspected"):
            raise ValueError(f"what was found is for replaced and inspected, not {self.command}")
        if self.life is not None and self.command != "inspected":
            raise ValueError(f"a life is for inspected, not {self.command}")
        if self.found is None and self.command == "inspected":
            raise ValueError("inspected needs what was found")
        if self.name is None and self.command == "acknowledge":
            raise ValueError("acknowledge needs the name of who has seen the finding")


class Operating(Struct, frozen=True):
    """What the plant says of a machine. None: not configured, not yet heard, or timed out."""

    rpm: float | None = None
    running: bool | None = None
    load: float | None = None
    temperature_c: float | None = None
