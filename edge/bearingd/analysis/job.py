"""The work on one recording, in this process or in another."""

import io
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from bearingd.config import AssetConfig
from bearingd.errors import UserError
from bearingd.recordings import Row, open_recording

if TYPE_CHECKING:
    from pathlib import Path

    from bearingd.monitor.network import Models
    from bearingd.web.report import Section


class Outcome(NamedTuple):
    verdicts: list[str]
    notes: list[str]
    sections: "list[Section]"
    error: str | None = None  # why it could not be analysed, or not to its end
    messages: bytes = b""  # if they were not written as they came


class Job(NamedTuple):
    """`defaults` has the settings of every asset, and the speed and bearing of any row that gives none."""

    defaults: AssetConfig
    jsonl: bool = False
    each_channel: bool = False
    report: bool = False

    def run(
        self, row: Row, write: Callable[[bytes], object], progress: Callable[[float], object] | None = None
    ) -> Outcome:
        """`write` takes each line of `--jsonl`, and `progress` the share of the recording that is done. Raises
        UserError only for what would fail every recording."""
        models = _models(self.defaults.model)
        try:
            return self._analyse(row, models, write, progress)
        except UserError as error:
            return Outcome([], [], [], str(error))

    def run_apart(self, row: Row) -> Outcome:
        """In a worker, whose messages wait their turn."""
        messages = io.BytesIO()
        return self.run(row, messages.write)._replace(messages=messages.getvalue())

    def _analyse(
        self, row: Row, models: "Models", write: Callable[[bytes], object], progress: Callable[[float], object] | None
    ) -> Outcome:
        from bearingd.analysis.assets import assets_for
        from bearingd.analysis.steps import Analysis, side_by_side
        from bearingd.recordings.calibration import UNSTATED

        recording = open_recording(row.path, row.options, accept_shaft_only=True)
        assets = assets_for(row, recording, self.defaults, self.each_channel)
        analyses = [Analysis(recording, asset, models) for asset in assets]
        summaries = []
        if self.report or not self.jsonl:
            from bearingd.analysis.summary import RecordingSummary

            summaries = [RecordingSummary(analysis) for analysis in analyses]
        encode = msgspec.json.Encoder().encode
        done_s = 0.0
        for steps in side_by_side(analyses):
            for summary, step in zip(summaries, steps, strict=False):
                summary.add(step)
            if self.jsonl:
                for step in steps:
                    write(encode(step.health) + b"\n")
            if progress:
                done_s += steps[0].elapsed_s
                progress(min(done_s / recording.seconds, 1.0))
        notes = recording.notes
        if self.jsonl and recording.shaft_only:  # else the verdict says so
            notes.append(f"the bearing was not judged: {recording.shaft_only_reason}")
        if self.jsonl and UNSTATED in recording.unit and row.path.suffix.lower() != ".npy":  # which is in g by rule
            notes.append(f"it states no unit, and is {UNSTATED}")
        return Outcome(
            verdicts=[] if self.jsonl else [summary.text() for summary in summaries],
            notes=[f"{recording.name}: {note}" for note in notes],
            sections=[summary.report_section() for summary in summaries] if self.report else [],
        )


@cache
def _models(folder: "Path | None") -> "Models":
    from bearingd.monitor.network import load_models

    return load_models(folder)
