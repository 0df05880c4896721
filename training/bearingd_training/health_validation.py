"""The tables of docs/health.md: the monitor on runs to failure, beside an RMS rule and with each part taken out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as replace_asset
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.signal import decimate

from bearingd.config import AssetConfig
from bearingd.errors import UserError
from bearingd.messages import Health, Stamp
from bearingd.monitor import Monitor
from bearingd.monitor.detectors.health_network import Weighers, rises_db
from bearingd.monitor.detectors.life import FAILED_HI
from bearingd.monitor.detectors.wear import BADLY_DAMAGED, DAMAGED, FAILING
from bearingd.monitor.network import load_models
from bearingd.recordings import Row, open_recording
from bearingd.samples import Feed, Floats, Window
from bearingd_training.compare.tables import markdown
from bearingd_training.parallel import run_all

RULE_START = 60  # the RMS rule fires on three snapshots in a row at twice the median of this many first ones
LASTING = 3
STAGES = (DAMAGED, BADLY_DAMAGED, FAILING)


@dataclass(frozen=True)
class Run:
    snapshots: Floats  # (snapshots, channels, samples), of the running machine
    rate_hz: float
    interval_s: float
    quiet: int  # nothing abnormal shows before this snapshot
    asset: AssetConfig
    weighers: Weighers | None = None


class Score(NamedTuple):
    lead: int
    rms_lead: int
    false: bool
    alarm: bool
    left: list[float]  # the share of its life that was left at each stage from 2 on; NaN for one never reached
    lives: list[tuple[float, float, float, float]]  # hours: actual, estimated, and the interval; NaN with no estimate


def read_run(row: Row) -> Run:
    recording = open_recording(row.path, row.options)
    if not recording.interval_s or "quiet_until" not in row.cells:
        raise UserError(f"{row.path}: a run needs the columns interval and quiet_until")
    snapshots = np.array([second.window.samples.copy() for second in recording.windows() if second.window])
    last = int(row.cells.get("last_running", len(snapshots)))
    asset = AssetConfig(name=row.name, rpm=row.rpm, bearing=row.bearing, orders=row.orders, remaining_life=True)
    return Run(snapshots[: last + 1], recording.rate_hz, recording.interval_s, int(row.cells["quiet_until"]), asset)


def play(run: Run) -> list[Health]:
    names = tuple(map(str, range(run.snapshots.shape[1])))
    monitor = Monitor(run.asset, [Feed(names, run.rate_hz, (1.0,) * len(names))], load_models(), weighers=run.weighers)
    windows = (Window(np.ascontiguousarray(snapshot, np.float32), False) for snapshot in run.snapshots)
    return [monitor.step(Stamp("", 0, "", None), [window], run.interval_s)[0] for window in windows]


def score(run: Run) -> Score:
    messages = play(run)
    raised = np.array([message.condition in ("warning", "alarm") for message in messages])
    hi = np.array([message.hi or 0 for message in messages])
    rms = run.snapshots.std(axis=2)
    loud = (rms > 2 * np.median(rms[:RULE_START], axis=0)).T
    rms_lead = max(_lead(channel, max(run.quiet, RULE_START) - LASTING + 1) for channel in loud) - LASTING + 1
    failed = int(np.argmax(hi >= FAILED_HI)) or len(hi)
    lives = []
    for index in np.flatnonzero(raised[:failed]).tolist():
        life = messages[index].remaining_life
        estimate = (life.hours, life.low_hours, life.high_hours) if life else (np.nan, np.nan, np.nan)
        lives.append(((failed - index) * run.interval_s / 3600, *estimate))
    stages = np.array([message.stage or 0 for message in messages])
    left = [float(np.mean(stages >= stage)) or np.nan for stage in STAGES]
    return Score(
        lead=_lead(stages >= DAMAGED, run.quiet),
        rms_lead=max(rms_lead, 0),
        false=bool(raised[: run.quiet].any()),
        alarm=all(message.condition == "alarm" for message in messages[-2:]),
        left=left,
        lives=lives,
    )


def lead_ratio(scores: Sequence[Score]) -> float:
    return float(np.exp(np.mean([np.log(max(each.lead, 1) / max(each.rms_lead, 1)) for each in scores])))


def _lead(raised: NDArray[np.bool_], start: int) -> int:
    """Snapshots to the end from the first of three raised ones in a row."""
    lasting = sliding_window_view(np.append(raised, [True] * (LASTING - 1)), LASTING)[start:].min(axis=1)
    return len(lasting) - int(lasting.argmax()) if lasting.any() else 0


def _mean_rise_db(evidence: Floats) -> Floats:
    return np.asarray(rises_db(evidence).mean(axis=1))


def _halved(run: Run) -> Run:
    return replace(run, snapshots=decimate(run.snapshots, 2, ftype="fir"), rate_hz=run.rate_hz / 2)


def _sparser(run: Run) -> Run:
    return replace(run, snapshots=run.snapshots[::-2][::-1], interval_s=2 * run.interval_s, quiet=run.quiet // 2)


def _later(run: Run) -> Run:
    return replace(run, snapshots=run.snapshots[run.quiet // 3 :], quiet=run.quiet - run.quiet // 3)


def _sudden(run: Run) -> Run:
    quiet = min(run.quiet, 100)
    return replace(run, snapshots=np.concatenate([run.snapshots[:quiet], run.snapshots[-5:]]), quiet=quiet)


def _warning_at(warning_hi: float, run: Run) -> Run:
    return replace(run, asset=replace_asset(run.asset, warning_hi=warning_hi))


VARIANTS: dict[str, dict[str, Callable[[Run], Run]]] = {
    "parts": {
        "The mean of its inputs in place of the DBN": lambda run: replace(run, weighers=Weighers(_mean_rise_db)),
        "No speed and no bearing given": lambda run: replace(run, asset=AssetConfig(name="")),
    },
    "margins": {
        "`warning_hi = 0.1`": partial(_warning_at, 0.1),
        "`warning_hi = 0.4`": partial(_warning_at, 0.4),
        "First channel only": lambda run: replace(run, snapshots=run.snapshots[:, :1]),
        "Last channel only": lambda run: replace(run, snapshots=run.snapshots[:, -1:]),
        "Half the rate": _halved,
        "Every second snapshot": _sparser,
        "Started a third into the quiet part": _later,
        "Up to 100 quiet snapshots, then the last five": _sudden,
    },
}


def _scores(tables: Sequence[str], row: Row) -> dict[str, Score]:
    run = read_run(row)
    changes = {name: change for table in tables for name, change in VARIANTS.get(table, {}).items()}
    return {"The defaults": score(run)} | {name: score(change(run)) for name, change in changes.items()}


def validate(rows: Sequence[Row], tables: Sequence[str]) -> Iterator[str]:
    """Each of `tables` (runs, parts, margins, life) in Markdown."""
    results = run_all(partial(_scores, tables), rows, description="Playing the runs")
    defaults = [each["The defaults"] for each in results]
    for table in tables:
        if table == "runs":
            yield _runs_table(rows, defaults)
        elif table == "life":
            yield _life_table([np.array(each.lives).reshape(-1, 4) for each in defaults])
        else:
            header = [
                "",
                "Lead over RMS",
                "Later",
                "False warnings",
                "Ended in alarm",
                "Reached stage 4",
                "Life left then",
            ]
            names = ["The defaults", *VARIANTS[table]]
            yield markdown(header, [[name, *_summary([each[name] for each in results])] for name in names])


def _runs_table(rows: Sequence[Row], scores: Sequence[Score]) -> str:
    header = ["Run", "Lead", "The RMS rule's", *(f"Life left at stage {stage}" for stage in STAGES)]
    cells = [
        [row.name, str(each.lead), str(each.rms_lead), *map(_percent, each.left)]
        for row, each in zip(rows, scores, strict=True)
    ]
    left = np.array([each.left for each in scores])
    return markdown(header, [*cells, ["Median", "", "", *map(_percent, np.median(np.nan_to_num(left), axis=0))]])


def _percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{100 * share:.2g}%" if share < 0.995 else "100%"


def _summary(scores: Sequence[Score]) -> list[str]:
    return [
        f"{lead_ratio(scores):.2f}x",
        str(sum(each.lead < each.rms_lead for each in scores)),
        str(sum(each.false for each in scores)),
        f"{sum(each.alarm for each in scores)} of {len(scores)}",
        f"{sum(not np.isnan(each.left[-1]) for each in scores)} of {len(scores)}",
        _percent(float(np.median(np.nan_to_num([each.left[-1] for each in scores])))),
    ]


def _life_table(runs: Sequence[NDArray[np.float64]]) -> str:
    """Over the snapshots in warning or alarm before failure. The guess is the median of the other runs' medians."""
    given = [lives[~np.isnan(lives[:, 1])] for lives in runs if not np.isnan(lives[:, 1]).all()]
    if len(given) < 2:
        return "Fewer than two runs gave an estimate of remaining life."
    actual, estimate, low, high = np.concatenate(given).T
    medians = [np.median(lives[:, 0]) for lives in given]
    guess = np.concatenate([np.full(len(lives), np.median(np.delete(medians, i))) for i, lives in enumerate(given)])

    def factor(*answers: NDArray[np.float64]) -> str:
        return f"a factor of {min(np.exp(np.median(np.abs(np.log(hours / actual)))) for hours in answers):.1f}"

    rows = [
        ["An estimate is given", f"{len(actual) / sum(map(len, runs)):.0%} of the time, on {len(given)} runs"],
        ["Its interval holds", f"{np.mean((low <= actual) & (actual <= high)):.0%}"],
        ["Median error", factor(estimate)],
        ["Median error of a constant guess, from the other runs", factor(guess)],
        ["Median error of a constant guess, with hindsight", factor(*np.unique(actual))],
    ]
    return markdown(["While in warning or alarm, before failure", ""], rows)
