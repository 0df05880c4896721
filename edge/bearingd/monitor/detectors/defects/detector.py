"""When to gather a record, when to analyse it, and what to remember of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from bearingd.bearings import Bearing
from bearingd.dsp import tao
from bearingd.messages import DEFECTS, Diagnosis
from bearingd.monitor.detectors.defects.analysis import EnvelopeAnalysis, Setup
from bearingd.monitor.detectors.defects.belief import choose_fault
from bearingd.monitor.detectors.defects.diagnoser import Conclusion, Diagnoser, Look
from bearingd.monitor.detectors.defects.evidence import LineAmplitudes, line_amplitudes_g
from bearingd.monitor.detectors.defects.families import FAULTS, UNIDENTIFIED
from bearingd.monitor.detectors.defects.harmless import is_harmless, was_harmless
from bearingd.monitor.detectors.defects.odds import UNUSUAL_DB, weigh
from bearingd.monitor.detectors.defects.record import LEAST_TURNS, Record
from bearingd.monitor.detectors.defects.record import warm_up as warm_up_record
from bearingd.monitor.detectors.defects.site import SiteClassifier
from bearingd.monitor.detectors.defects.spectra import warm_up as warm_up_spectra
from bearingd.monitor.detectors.defects.stored import FIRST_RELEASE_PART, PART, USUAL_PART, Stored
from bearingd.monitor.detectors.defects.usual import LEAST_RECORDS, MOST_RECORDS, Levels, UsualSpectrum, levels_db
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import Settled, Shaft
from bearingd.monitor.network import Models
from bearingd.samples import Floats

# Between records. A spall takes hours to grow, and a change ends the rest anyway, so it doubles while they agree.
SHORTEST_REST_S, LONGEST_REST_S = 20.0, 80.0
LONGEST_SKIP_S = 3600.0  # the longest rest passes over three snapshots, or as many as come in this time
WORSENING = 1.25  # strikes that have grown by this factor from one record to the next are watched closely
EAGER_RECORDS = 4  # taken back to back while they disagree with the diagnosis
GROWTH = 1.45  # a first record is analysed each time it has grown by this factor, for an early answer
HURRIED_LOG_ODDS = 2.0  # that a fault needs to spare in a stream's first second, or in any early look after a change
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
        self._harmless = models.harmless
        harmless = partial(is_harmless, models.harmless) if models.harmless else None
        self._setup = Setup(orders, rpm_range, nominal_rpm, tuple(foreign_orders), harmless)
        self._network = models.general
        self._site = SiteClassifier(models.classifier) if "tao" in models.classifier.info.features else None
        self._diagnoser = Diagnoser(bearings, self._site, catalogue)
        designations = tuple(bearing.name or "" for bearing in bearings if bearing.design)
        self._stored = Stored(orders, self._site.labels if self._site else (), designations=designations)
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
            self._stored = self._stored.restored(saved[PART])
            self._conclude(self._stored.conclusion)
        elif saved.get(FIRST_RELEASE_PART):
            self._conclude(self._stored.migrated(saved[FIRST_RELEASE_PART]))
            self._changed_parts.add(PART)
        if self.was_harmless(self.report.diagnosis):
            self._conclude(Conclusion())
        for name, part in saved.items():
            if name.startswith(USUAL_PART) and part:
                self._usual[int(name.removeprefix(USUAL_PART))] = UsualSpectrum(part)

    def was_harmless(self, diagnosis: Diagnosis | None) -> bool:
        """Whether it was made under an earlier model, of strikes that this one knows to be harmless."""
        return bool(self._harmless and diagnosis and was_harmless(self._harmless, diagnosis))

    def _conclude(self, conclusion: Conclusion) -> None:
        self._conclusion = self._published = conclusion  # they differ after an early look
        self.report = DefectReport(conclusion.diagnosis, conclusion.reason, early_signs=conclusion.early_signs)

    def _restart(self) -> None:
        """The next window begins a record."""
        self._gathering: _Gathering | None = None
        self._rest_s = 0.0
        self._span_s = 0.0  # since the last full record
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
            self._stored = replace(self._stored, accepted=False)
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
            parts[PART] = msgspec.json.encode(replace(self._stored, conclusion=self._published))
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

        `learning`: this window may be learned as usual for its operating `state`. `changed`: the vibration has just
        stepped up, so earlier records no longer describe it.
        """
        if changed and self.report.reason:
            self._rest_s = 0.0
        elif changed:
            self._conclusion = self._published.afresh()
            self.report = self.report._replace(looked=False)
            self._restart()
            self._after_change = True
        self._span_s += elapsed_s
        self._rest_s -= (
            elapsed_s if elapsed_s <= 1 else max(SHORTEST_REST_S, LONGEST_REST_S * elapsed_s / LONGEST_SKIP_S)
        )
        segments = self._setup.usable(segments, shaft, any_rate=self._site is not None)
        self._unusable_s = 0.0 if segments else self._unusable_s + elapsed_s
        if self._unusable_s > STALE_S and not self.report.reason:
            self._conclude(Conclusion(estimates=self._published.estimates))
        if self._rest_s > 0 or not segments:
            self._joined = False
            return self.report

        gathering = self._gather(segments, shaft, elapsed_s)
        gathering.states[state] += 1
        record = gathering.record
        is_first = not self._conclusion.belief.records
        is_last = segments[0].follows and segments[0].seconds < 0.99  # a recording's, or the last before a gap
        if record.full or (is_first and record.turns >= (LEAST_TURNS if is_last else gathering.due_turns)):
            gathering.due_turns = GROWTH * record.turns
            is_first_second = elapsed_s <= 1 and record.seconds <= 1
            is_hurried = not record.full and (self._after_change or is_first_second)
            self._judge(gathering, learning, HURRIED_LOG_ODDS * is_hurried)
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

    def _judge(self, gathering: _Gathering, learning: bool, margin: float) -> None:
        """Only a full record adds to the belief. An early look is replaced by the next, but a fault in it stands."""
        record, state = gathering.record, gathering.state()
        bearings = self._diagnoser.bearings(self._conclusion)
        sought = {bearing.name: bearing.orders for bearing in bearings if bearing.orders}
        analysis = self._setup._replace(bearings=tuple(sought.values())).analyse(record.spectra())
        speed_hz = analysis.search.speed.hz
        levels = {} if state is None or analysis.unreadable else levels_db(analysis.search)
        usual = self._usual.setdefault(state, UsualSpectrum()) if state is not None and levels else UsualSpectrum()
        if levels and record.full:
            if self._accepting:
                self._accept(usual, levels, speed_hz, state)
            usual.follow(levels, speed_hz, self._span_s)
        growth = usual.growth(levels, speed_hz, analysis.families)
        is_growing = bool(growth and (growth.lasting_db.any() or growth.now_db.max() >= UNUSUAL_DB))
        odds = weigh(analysis, self._network, bearings, growth, self._stored.accepted)
        is_usual = bool(growth and growth.lasting_db.max() < UNUSUAL_DB / 2)
        look = Look(
            analysis, odds, gathering.statistics, margin, is_usual, self._stored.accepted or bool(self._harmless)
        )
        before = replace(self._conclusion, diagnosis=self._published.diagnosis, reason=self._published.reason)
        conclusion = self._diagnoser.conclude(before, look)
        if self.report.has_strikes and not conclusion.reason and not self._conclusion.belief.records:
            conclusion = self._published
        if conclusion.reason or record.full or record.turns >= TELLING_TURNS or self.report.looked:
            self._publish(conclusion, analysis, [*sought])
        if not record.full:
            return

        own = choose_fault(odds.log_odds, conclusion.diagnosis.fault)
        is_sound = not conclusion.reason and own is None
        learned = usual.records(levels) if levels else MOST_RECORDS
        if learning and is_sound and learned < MOST_RECORDS:
            usual.learn(levels, speed_hz)
            self._changed_parts.add(f"{USUAL_PART}{state}")
        is_worse = (conclusion.diagnosis.impact_g or 0) > WORSENING * (self._conclusion.diagnosis.impact_g or 0)
        is_clearing = conclusion.early_signs and odds.doubts.max() < 0
        is_unsettled = is_sound and (is_growing or is_clearing or (learning and learned < LEAST_RECORDS))
        self._rest(is_sound or bool(own and own[0] == conclusion.diagnosis.fault), is_worse or is_unsettled)
        self._conclusion = conclusion
        self._changed_parts.add(PART)

    def _accept(self, usual: UsualSpectrum, levels: Levels, speed_hz: float, state: int | None) -> None:
        usual.accept(levels, speed_hz)
        self._changed_parts.add(f"{USUAL_PART}{state}")
        self._accepting = False
        self._stored = replace(self._stored, accepted=True)
        if self._published.diagnosis.fault == UNIDENTIFIED:
            self._conclude(Conclusion(estimates=self._published.estimates))

    def _publish(self, conclusion: Conclusion, analysis: EnvelopeAnalysis, sought: list[str | None]) -> None:
        """Amplitudes are those of the damaged bearing's lines, or else of the first whose orders were `sought`."""
        speed, diagnosis = analysis.speed, conclusion.diagnosis
        if diagnosis.fault != self.report.diagnosis.fault:  # a restart must not lose an early name
            self._changed_parts.add(PART)
        line_g = {}
        if speed and sought and not analysis.unreadable:
            line_g = line_amplitudes_g(analysis, sought.index(diagnosis.bearing) if diagnosis.bearing in sought else 0)
        settled = speed and speed.settled(diagnosis.fault in DEFECTS and diagnosis.rpm == round(60 * speed.hz, 1))
        self._published = conclusion
        self.report = DefectReport(diagnosis, conclusion.reason, line_g, True, conclusion.early_signs, settled)

    def _rest(self, agrees: bool, is_watchful: bool) -> None:
        """After a full record, unless it disagrees with the diagnosis."""
        self._gathering = None
        self._span_s = 0.0
        self._doubts = 0 if agrees else self._doubts + 1
        if self._doubts or is_watchful:
            self._next_rest_s = SHORTEST_REST_S
        self._rest_s = 0.0 if 0 < self._doubts <= EAGER_RECORDS else self._next_rest_s
        self._next_rest_s = min(2 * self._next_rest_s, LONGEST_REST_S)
