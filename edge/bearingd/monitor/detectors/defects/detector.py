"""When to gather a record, when to analyse it, and what to remember of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from bearingd.bearings import Bearing
from bearingd.dsp import tao
from bearingd.messages import DEFECTS, Diagnosis
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis, Setup
from bearingd.monitor.detectors.defects.belief import choose_fault, fault_probabilities
from bearingd.monitor.detectors.defects.diagnoser import Conclusion, Diagnoser
from bearingd.monitor.detectors.defects.evidence import LineAmplitudes, line_amplitudes_g
from bearingd.monitor.detectors.defects.families import FAULTS, UNIDENTIFIED
from bearingd.monitor.detectors.defects.odds import Odds, weigh
from bearingd.monitor.detectors.defects.record import LEAST_TURNS, Record
from bearingd.monitor.detectors.defects.record import warm_up as warm_up_record
from bearingd.monitor.detectors.defects.site import SiteClassifier
from bearingd.monitor.detectors.defects.spectra import warm_up as warm_up_spectra
from bearingd.monitor.detectors.defects.stored import FIRST_RELEASE_PART, PART, USUAL_PART, Stored
from bearingd.monitor.detectors.defects.usual import LEAST_RECORDS, MOST_RECORDS, UsualSpectrum
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Settled, Shaft
from bearingd.monitor.network import Models, shipped
from bearingd.samples import Floats

# Between records. A spall takes hours to grow, and a change ends the rest anyway, so it doubles while they agree.
SHORTEST_REST_S, LONGEST_REST_S = 20.0, 80.0
SNAPSHOT_HASTE = LONGEST_REST_S / SHORTEST_REST_S  # snapshots come with rests of their own
WORSENING = 1.25  # strikes that have grown by this factor from one record to the next are watched closely
EAGER_RECORDS = 4  # taken back to back while they disagree with the diagnosis
GROWTH = 1.45  # a first record is analysed each time it has grown by this factor, for an early answer
TELLING_TURNS = 60  # enough to say that there are no steady strikes
STATE_SHARE = 0.75  # of a record's windows, for it to belong to their operating state
STALE_S = 600.0  # of running with nothing to analyse, after which `normal` no longer holds


class DefectReport(NamedTuple):
    diagnosis: Diagnosis
    reason: str = ""  # what was measured; empty unless there is a fault
    line_g: Mapping[str, LineAmplitudes] = {}  # by channel
    looked: bool = True  # whether enough has been analysed since the vibration changed to rule out steady strikes
    early_signs: bool = False  # faint strikes that have not grown
    settled: Settled | None = None  # the speed, if the newest record bears it out

    @property
    def has_strikes(self) -> bool:
        """Named or not. A site model's own label is none."""
        return self.diagnosis.fault in FAULTS


@dataclass
class _Gathering:
    """A record that is not yet full, with what goes with it."""

    record: Record
    statistics: list[Floats] = field(default_factory=list)  # for a site model
    states: Counter[int | None] = field(default_factory=Counter)  # its windows in each operating state
    due_turns: float = LEAST_TURNS  # for the next early look

    def state(self) -> int | None:
        number, windows = self.states.most_common(1)[0]
        return number if windows >= STATE_SHARE * self.states.total() else None


class DefectDetector:
    """Time is running time, as `update` is told it, so the same samples always give the same reports."""

    def __init__(
        self,
        models: Models,
        bearings: Sequence[Bearing],
        rpm_range: tuple[float, float] | None,
        nominal_rpm: float | None,
        foreign_orders: Sequence[float] = (),
        saved: Mapping[str, bytes] = {},
        catalogue: Path | None = None,
    ) -> None:
        """`foreign_orders` are the strike rates of the machine's other parts. Raises ValueError if `saved` is bad."""
        orders = tuple(bearing.orders for bearing in bearings if bearing.orders)
        self._setup = Setup(orders, rpm_range, nominal_rpm, tuple(foreign_orders))
        self._network = shipped("classifier")
        self._site = SiteClassifier(models.classifier) if "tao" in models.classifier.info.features else None
        self._diagnoser = Diagnoser(bearings, self._site, catalogue)
        self._stored = Stored(orders, self._site.labels if self._site else ())
        self._usual: dict[int, UsualSpectrum] = {}
        self._accepting = False
        self._unusable_s = 0.0
        self._conclude(Conclusion())
        self._changed_parts: set[str] = set()
        self._restart()
        try:
            self._restore(saved)
        except ValueError as error:
            raise ValueError(f"the saved diagnosis is damaged: {error}") from error

    def _restore(self, saved: Mapping[str, bytes]) -> None:
        if saved.get(PART):
            self._conclude(self._stored.restored(saved[PART]))
        elif saved.get(FIRST_RELEASE_PART):
            self._conclude(self._stored.migrated(saved[FIRST_RELEASE_PART]))
            self._changed_parts.add(PART)
        for name, part in saved.items():
            if name.startswith(USUAL_PART) and part:
                self._usual[int(name.removeprefix(USUAL_PART))] = UsualSpectrum(part)

    def _conclude(self, conclusion: Conclusion) -> None:
        self._conclusion = conclusion
        self.report = DefectReport(conclusion.diagnosis, conclusion.reason)

    def _restart(self) -> None:
        """The next window begins a record."""
        self._gathering: _Gathering | None = None
        self._rest_s = 0.0
        self._next_rest_s = SHORTEST_REST_S
        self._doubts = 0
        self._after_change = False
        self._joined = False

    def warm_up(self) -> None:
        warm_up_record()
        warm_up_spectra()
        if self._site:
            tao.statistics(np.zeros((1, 2), np.float32), 2)

    def forget(self, state: int | None = None) -> None:
        """One operating state's usual spectrum, or everything."""
        for number in [number for number in self._usual if state in (None, number)]:
            del self._usual[number]
            self._changed_parts.add(f"{USUAL_PART}{number}")
        if state is None:
            self._accepting = False
            self._conclude(Conclusion())
            self._changed_parts.add(PART)
            self._restart()

    def accept(self) -> None:
        """The next record becomes usual. That ends `unidentified`, but a plain defect stays named."""
        self._accepting = True
        self._restart()

    def changed_parts(self, everything: bool) -> dict[str, bytes]:
        """Empty bytes delete a part."""
        usual = {f"{USUAL_PART}{number}": spectrum for number, spectrum in self._usual.items()}
        names = self._changed_parts | {PART, *usual} if everything else self._changed_parts
        parts = {name: usual[name].saved() if name in usual else b"" for name in sorted(names)}
        if PART in parts:
            published = replace(self._conclusion, diagnosis=self.report.diagnosis, reason=self.report.reason)
            parts[PART] = msgspec.json.encode(replace(self._stored, conclusion=published))
        if not everything:
            self._changed_parts = set()
        return parts

    def update(
        self,
        segments: Sequence[Segment],
        shaft: Shaft,
        elapsed_s: float,
        state: int | None,
        learning: bool,
        changed: bool = False,
    ) -> DefectReport:
        """Once for each running window.

        `learning`: the baseline of this operating `state` is being learned. `changed`: the vibration has just stepped
        up, so earlier records no longer describe it.
        """
        if changed and self.report.reason:
            self._rest_s = 0.0
        elif changed:
            self._conclusion = Conclusion(self.report.diagnosis)
            self.report = self.report._replace(looked=False)
            self._restart()
            self._after_change = True
        self._rest_s -= elapsed_s if elapsed_s <= 1 else SNAPSHOT_HASTE * elapsed_s
        segments = self._setup.usable(segments, shaft, any_rate=self._site is not None)
        self._unusable_s = 0.0 if segments else self._unusable_s + elapsed_s
        if self._unusable_s > STALE_S and not self.report.reason:
            self._conclude(Conclusion())
        if self._rest_s >= 0 or not segments:
            self._joined = False
            return self.report

        gathering = self._gather(segments, shaft, elapsed_s)
        gathering.states[state] += 1
        record = gathering.record
        is_first = not self._conclusion.belief.records
        is_last = segments[0].follows and segments[0].seconds < 0.99  # a recording's, or the last before a gap
        if record.full or (is_first and record.turns >= (LEAST_TURNS if is_last else gathering.due_turns)):
            gathering.due_turns = GROWTH * record.turns
            self._judge(gathering, learning)
        return self.report

    def _gather(self, segments: Sequence[Segment], shaft: Shaft, elapsed_s: float) -> _Gathering:
        channels = [name for segment in segments for name in segment.channels]
        if self._gathering is None or self._gathering.record.channels != channels:
            self._gathering = _Gathering(self._setup.record(segments, shaft))
        follows = self._joined and all(segment.follows for segment in segments)
        self._gathering.record.add(segments, shaft, follows, elapsed_s)
        self._joined = True
        if self._site:
            self._gathering.statistics += self._site.statistics(segments, self._setup.given_hz(shaft))
        return self._gathering

    def _judge(self, gathering: _Gathering, learning: bool) -> None:
        """Sets the report. Only a full record adds to the belief: an early look is replaced by the next."""
        record, state = gathering.record, gathering.state()
        analysis = self._setup.analyse(record.spectra())
        usual = None if state is None else self._usual.setdefault(state, UsualSpectrum())
        if usual and self._accepting and record.full:
            usual.accept(analysis.search)
            self._changed_parts.add(f"{USUAL_PART}{state}")
            self._accepting = False
            if self._conclusion.diagnosis.fault == UNIDENTIFIED:
                self._conclusion = Conclusion()
        odds = weigh(analysis, self._network, usual, hurried=self._after_change and not record.full)
        conclusion = self._diagnoser.conclude(self._conclusion, analysis, odds, gathering.statistics)
        looked = bool(conclusion.reason) or record.full or record.turns >= TELLING_TURNS
        if looked or self.report.looked:
            if conclusion.diagnosis.fault != self.report.diagnosis.fault:  # a restart must not lose an early name
                self._changed_parts.add(PART)
            line_g = self._line_amplitudes_g(analysis, conclusion.diagnosis)
            speed, diagnosis = analysis.speed, conclusion.diagnosis
            settled = speed and speed.settled(diagnosis.fault in DEFECTS and diagnosis.rpm == round(60 * speed.hz, 1))
            self.report = DefectReport(diagnosis, conclusion.reason, line_g, settled=settled)
        if record.full:
            if (conclusion.diagnosis.impact_g or 0) > WORSENING * (self._conclusion.diagnosis.impact_g or 0):
                self._next_rest_s = SHORTEST_REST_S
            self._conclusion = conclusion
            self._changed_parts.add(PART)
            self._gathering = None
            self._after_record(analysis, odds, state, learning)

    def _line_amplitudes_g(self, analysis: EnvelopeAnalysis, diagnosis: Diagnosis) -> dict[str, LineAmplitudes]:
        """Of the damaged bearing, or else the first."""
        names = self._diagnoser.names
        if analysis.unreadable or not analysis.speed or not names:
            return {}
        return line_amplitudes_g(analysis, names.index(diagnosis.bearing) if diagnosis.bearing in names else 0)

    def _after_record(self, analysis: EnvelopeAnalysis, odds: Odds, state: int | None, learning: bool) -> None:
        """Learns a sound record, and rests unless this one disagrees with the diagnosis."""
        fault = self._conclusion.diagnosis.fault
        own_fault = choose_fault(fault_probabilities(odds.log_odds), fault)
        sound = not self._conclusion.reason and own_fault not in FAULTS
        self._doubts = 0 if sound or own_fault == fault else self._doubts + 1
        if self._doubts:
            self._next_rest_s = SHORTEST_REST_S
        if sound and state is not None and not analysis.unreadable:
            self._learn(analysis, state, MOST_RECORDS if learning else LEAST_RECORDS)
        self._rest_s = 0.0 if 0 < self._doubts <= EAGER_RECORDS else self._next_rest_s
        self._next_rest_s = min(2 * self._next_rest_s, LONGEST_REST_S)

    def _learn(self, analysis: EnvelopeAnalysis, state: int, most_records: int) -> None:
        usual = self._usual[state]
        records = usual.records(analysis.search.spectra)
        if records < most_records:
            usual.learn(analysis.search)
            self._changed_parts.add(f"{USUAL_PART}{state}")
        if records < LEAST_RECORDS:
            self._next_rest_s = SHORTEST_REST_S
