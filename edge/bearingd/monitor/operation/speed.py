"""The shaft's speed: from the plant, a tachometer, the vibration or the nameplate, in that order.

The clearest family of lines is often a fan's or a belt's. So the shaft's speed is that family's times a ratio, which is
1 until a line at the given speed, or a named defect, shows it to be something else.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from bearingd.messages import RpmSource
from bearingd.monitor.lasting import Lasting
from bearingd.monitor.measure.segment import Segment
from bearingd.monitor.measure.shaft import TURN_POINTS, Settled, Shaft
from bearingd.monitor.operation.family import COURSE, FEWEST_WINDOWS, FOLLOWED, Family
from bearingd.monitor.operation.search import COMMON_RPM, PLAIN_LINE_DB, SLIP, Search, Searcher
from bearingd.monitor.operation.tachometer import Pulses, Tachometer

SHORTEST_S = 0.5  # a shorter window has too few bins to tell a family from chance
TOGETHER_WINDOWS = 30  # the lines of one machine come and go within this many of each other
FADED_WINDOWS = 12  # a faint line may hide for this many
DOUBT_WINDOWS = 5  # more with a rival than without, or the reverse, to begin or end a doubt
CONTRADICTED_S = 180.0  # longer than a signal lags, or a drive ramps

_TIMES = [point / (TURN_POINTS - 1) for point in range(TURN_POINTS)]


class SpeedTracker:
    def __init__(
        self, rpm_range: tuple[float, float] | None, nominal_rpm: float | None, known_orders: Sequence[float] = ()
    ) -> None:
        """`known_orders` are the machine's meshes, vanes and other shafts, in orders of this shaft."""
        self._searcher = Searcher(rpm_range, nominal_rpm, known_orders)
        self._nominal = Shaft(nominal_rpm / 60, "nominal") if nominal_rpm else Shaft()
        low_rpm, high_rpm = rpm_range or COMMON_RPM
        self._likely_hz = low_rpm / 60 / (1 + SLIP), high_rpm / 60 * (1 + SLIP)
        self._highest_hz = self._likely_hz[1] if rpm_range else self._searcher.comb.top_hz
        self._tachometer = Tachometer()
        self._channels: tuple[str, ...] = ()
        self.ratio = 1.0  # of the shaft's speed to the family's. It belongs to the machine, and outlasts a stop
        self._contradiction = Lasting()
        self.is_signal_wrong = False
        self.interrupt()

    def warm_up(self) -> None:
        """Compiles or loads every kernel, so that no window has to."""
        self._family.warm_up(self._searcher.warm_up())

    def interrupt(self) -> None:
        """The machine has stopped, and may start again at any speed."""
        self._searcher.interrupt()
        self._family = Family(self._searcher.cost, self._highest_hz)
        self._search: Search | None = None
        self._recent_hz: list[float] = []  # of consecutive windows, newest last
        self._last_hz: float | None = None
        self._settled_hz: float | None = None
        self._settled_in: Search | None = None  # the window in which it was
        self._meet_family()

    def update(
        self,
        segments: Sequence[Segment],
        elapsed_s: float,
        signal_rpm: float | None = None,
        pulses: Pulses | None = None,
        is_turning: bool = False,
    ) -> Shaft:
        """A silent tachometer gives 0 Hz, unless the shaft `is_turning`. With no segments, no line is looked for."""
        counted = self._tachometer.update(pulses) if pulses else None
        channels = segments[0].channels if segments else ()
        if not (segments and segments[0].follows and channels == self._channels):
            self._searcher.interrupt()
            self._recent_hz = []
        self._channels = channels
        self._search = None
        if signal_rpm is None and counted and (counted.hz or not is_turning):
            return counted

        signal_hz = None if signal_rpm is None else abs(signal_rpm) / 60
        hz = self._by_lines(segments, signal_hz or self._nominal.hz) if segments and signal_hz != 0 else None
        seconds = segments[0].seconds if segments else elapsed_s
        if signal_hz is None:
            self.is_signal_wrong = False
        elif self._believes(signal_hz, hz, elapsed_s):
            return self._turning(hz if hz and _agree(hz, signal_hz) else signal_hz, "signal", seconds)
        if hz:
            shaft = self._turning(hz, "vibration", seconds)
            return replace(self._nominal, turns=shaft.turns, found_hz=hz) if self._in_doubt else shaft
        self._recent_hz = []
        if not segments:
            return Shaft()
        if not self._last_hz:
            return self._nominal
        held = Shaft(self._last_hz, "vibration", held=True)
        return replace(self._nominal, held=True, found_hz=self._last_hz) if self._in_doubt else held

    def without_slip(self, shaft: Shaft, segments: Sequence[Segment]) -> Shaft:
        """For a speed that comes from another shaft of the machine: this one's own line says how far a belt slips."""
        if not shaft.hz or not segments or segments[0].seconds < SHORTEST_S:
            return shaft
        search = self._search or self._searcher.search(segments, shaft.hz)
        if (own := search.shaft_near(shaft.hz, SLIP)) is None:
            return shaft
        return shaft.times(search.fitted_hz(own) / shaft.hz)

    def settle(self, settled: Settled | None, shaft: Shaft) -> Shaft:
        """Takes what a record of many windows has shown, and gives this window's speed in its light."""
        if shaft.source in ("signal", "tachometer"):
            self._contradiction = Lasting() if settled else self._contradiction
            return shaft
        if settled is None:
            self._settled_hz = None
            return shaft
        if (now_hz := _brought_up_to_date(settled, self._last_hz)) is None:
            return shaft
        if now_hz != self._last_hz:
            self._recent_hz = []
        self._last_hz = self._settled_hz = now_hz
        self._settled_in = self._search
        self._in_doubt = False
        if self._family.hz:
            self.ratio = 1.0 if _agree(now_hz, self._family.hz) else now_hz / self._family.hz
            self._is_settled = True
        is_tracked = shaft.credible and shaft.hz == now_hz
        return shaft if is_tracked else Shaft(now_hz, "vibration", held=not shaft.tracked_hz)

    def _meet_family(self) -> None:
        """Nothing is known yet of how the family that is followed stands to the shaft."""
        self._given_windows = 0  # in which a line has stood at the given speed
        self._first_share = 0.0  # the family's speed, as a share of the given one, when that line came
        self._is_given_foreign = False
        self._shaft_line = Lasting()  # full when the shaft's own line was last seen at the ratio; empty once faded
        self._rival = Lasting()
        self._is_settled = False
        self._in_doubt = False

    def _by_lines(self, segments: Sequence[Segment], given_hz: float | None) -> float | None:
        """This window's speed, if its lines show one."""
        family = self._family
        if segments[0].seconds >= SHORTEST_S:
            self._search = self._searcher.search(segments, self._last_hz)
        family.follow(self._search, self._trend_hz() / self._recent_hz[-1] if self._recent_hz else 0.0)
        if family.windows <= 1 and not family.held:
            self._meet_family()
        search, family_hz = self._search, None if family.held else family.hz
        if search is None or family_hz is None:
            self._last_hz = self._last_hz if family.hz else self._settled_hz
            return None
        if self._settled_hz and self._settled_in and not self._is_settled and search.is_like(self._settled_in):
            self.ratio = 1.0 if _agree(family_hz, self._settled_hz) else self._settled_hz / family_hz
            self._is_settled = True
        is_given_likely = bool(given_hz and not self._is_settled and self._tie_to_given(search, family_hz, given_hz))

        hz = family_hz if self.ratio == 1 else self._at_ratio(search, family_hz, given_hz)
        if hz != family_hz or self._is_settled or (given_hz and _agree(hz, given_hz)):
            self._rival = Lasting()
            self._in_doubt = False
        else:
            foreign_hz = given_hz if self._is_given_foreign else None
            has_rival = is_given_likely or search.has_rival(hz, self._likely_hz, foreign_hz)
            self._weigh_doubt(has_rival or hz > self._highest_hz)
        self._last_hz = hz
        return hz

    def _at_ratio(self, search: Search, family_hz: float, given_hz: float | None) -> float:
        """The shaft's own line, or where it must be while it has only faded. Failing both, the family's speed."""
        expected_hz = self.ratio * family_hz
        is_at_given = given_hz and abs(expected_hz / given_hz - 1) < FOLLOWED  # a slow family's speed is coarse
        place = (given_hz, SLIP) if given_hz and is_at_given else (expected_hz, COURSE)
        own = search.shaft_near(*place, is_known=self._shaft_line.share > 0)
        if own is not None and not search.is_harmonic(own, family_hz):
            self._shaft_line = Lasting(1.0)
            return search.fitted_hz(own)
        self._shaft_line.count(False, 1, FADED_WINDOWS)
        return expected_hz if self._shaft_line.share or self._is_settled else family_hz

    def _tie_to_given(self, search: Search, family_hz: float, given_hz: float) -> bool:
        """A line that stays at the given speed is the shaft's. True if there is one, even if too faint to tie.

        It is another machine's if it came long after the family and alone, or stayed when the family moved.
        """
        is_expected = abs(self.ratio * family_hz / given_hz - 1) < FOLLOWED
        is_elsewhere = self._shaft_line.share > 0 and not is_expected and not self._given_windows
        own = None if _agree(family_hz, given_hz) or is_elsewhere else search.shaft_near(given_hz, SLIP)
        if own is None or search.is_harmonic(own, family_hz):
            self._given_windows = max(self._given_windows - 1, 0)
            return False
        if not self._given_windows:
            self._first_share = family_hz / given_hz
            self._is_given_foreign = self._family.windows > TOGETHER_WINDOWS and not (self._in_doubt or is_expected)
        elif abs(family_hz / given_hz / self._first_share - 1) > FOLLOWED and not self._is_given_foreign:
            self._is_given_foreign = True
            self.ratio = 1.0
        self._given_windows = min(self._given_windows + 1, FADED_WINDOWS)
        stays = self._given_windows >= min(self._family.windows, FEWEST_WINDOWS)
        if self._is_given_foreign or not (stays and search.has_own_line(own, PLAIN_LINE_DB)):
            return False
        if not search.is_dwarfed(own, family_hz):
            weight = 1 / self._given_windows if is_expected and self.ratio != 1 else 1.0
            self.ratio += weight * (search.fitted_hz(own) / family_hz - self.ratio)
        return True

    def _weigh_doubt(self, has_rival: bool) -> None:
        """A family that has only just been found is doubted at once."""
        needed = min(self._family.windows, DOUBT_WINDOWS)
        if self._rival.count(has_rival, 1, needed) or not self._rival.share:
            self._in_doubt = has_rival

    def _believes(self, signal_hz: float, hz: float | None, elapsed_s: float) -> bool:
        """A signal gives way once clear lines have contradicted it for minutes, and until they agree again."""
        if hz and not self._in_doubt:
            is_far = abs(hz / signal_hz - 1) > 2 * SLIP
            has_lasted = self._contradiction.count(is_far, min(elapsed_s, CONTRADICTED_S / 3), CONTRADICTED_S)
            self.is_signal_wrong = is_far and (has_lasted or self.is_signal_wrong)
        return not (self.is_signal_wrong and signal_hz)

    def _turning(self, hz: float, source: RpmSource, seconds: float) -> Shaft:
        self._recent_hz = [*self._recent_hz[-2:], hz] if hz else []
        trend_hz = self._trend_hz()
        return Shaft(hz, source, [seconds * time * (hz + trend_hz * (time - 1) / 2) for time in _TIMES])

    def _trend_hz(self) -> float:
        """The change of speed in a window. It takes two changes the same way to tell a ramp from a step."""
        if len(self._recent_hz) < 3:
            return 0.0
        first, second, third = self._recent_hz
        earlier, later = second - first, third - second
        return math.copysign(min(2 * abs(earlier), abs(later), third / 2), later) if earlier * later > 0 else 0.0


def _brought_up_to_date(settled: Settled, last_hz: float | None) -> float | None:
    """What a record's speed makes of the last window's. None if the tracker was right then, and has moved on since."""
    if last_hz is None:
        return settled.hz
    if _agree(last_hz, settled.hz):
        return last_hz
    if settled.tracked_hz is None:
        return settled.hz
    if _agree(settled.tracked_hz, settled.hz):
        return None
    moved = last_hz / settled.tracked_hz
    is_same_family = abs(moved - 1) < 2 * FOLLOWED
    return settled.hz * moved if is_same_family else settled.hz


def _agree(hz: float, other_hz: float) -> bool:
    return abs(hz - other_hz) <= SLIP * other_hz
