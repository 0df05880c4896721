"""Running or stopped, from the plant's signals or the vibration alone, and which sensors hear the machine."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from bearingd.dsp.bands import BANDS
from bearingd.messages import Operating, Status
from bearingd.monitor.measure.channels import Channel, Measurement
from bearingd.monitor.measure.levels import FLOOR, IMPACTS, POWER, VELOCITY
from bearingd.monitor.measure.shaft import Shaft

STOPPED_RPM = 10.0  # an analogue speed signal never reads quite zero
SENSOR_NOISE_G = 0.0025  # over twice a piezo sensor's own noise
MEMS_NOISE_G = 0.02  # 180 µg/√Hz over 12.8 kHz: the noisiest sensors sold for this work stay below it
FAINT_G = 0.05  # the most that a building gives a stopped machine
RESONANCE_DB = 3.0  # a band this far over a lower one: what arrives through the floor only falls with frequency
RESONANCES_FROM_HZ = 400.0  # a building's own are lower
FLOOR_MM_S = 0.3  # a neighbour's lines arrive through the floor weaker than this; a smooth machine's own are not
FAR_BELOW_DB = 10.0
STRIKES_DB = 1.5  # kurtosis that noise does not reach
PLAIN_STRIKES_DB = 6.0  # four times the kurtosis of noise
NOISE_CREST = 4.0  # the peak of noise in a tenth of a second, over its RMS
MISMATCH = 10.0  # sensors on one housing never differ by this factor
STATUS_DELAY_S = 3.0  # so that a dip or a spike changes nothing
RUNNING_SAMPLES = 9  # over the learning time, so that a coast-down is outvoted
COAST_S = 300.0  # a drive reports no speed as soon as it lets go, and a heavy fan turns on for minutes


def signalled(operating: Operating, shaft: Shaft) -> bool | None:
    """Whether the machine runs, by its signals and its tachometer; None if they say nothing."""
    if shaft.source not in ("signal", "tachometer"):
        return operating.running
    return 60 * (shaft.hz or 0) >= STOPPED_RPM and operating.running is not False


def is_still(channel: Channel, shaft: Shaft, quietest_db: tuple[float, float] | None, below_g: float | None) -> bool:
    """Whether a channel shows a standstill: no strikes, and three signs of four, since running machines show each.

    `quietest_db` is the lowest noise floor and the lowest velocity at which this channel has run.
    """
    rms_g = channel.survey.rms_g
    if below_g is not None:
        return rms_g < below_g
    if _is_struck(channel):
        return False
    is_faint = rms_g < FAINT_G
    has_no_line = shaft.source != "vibration" or shaft.held
    is_far_below = rms_g < SENSOR_NOISE_G
    if quietest_db and channel.levels.item(VELOCITY) < quietest_db[1] - FAR_BELOW_DB:
        is_far_below |= bool(channel.levels[FLOOR].mean() < quietest_db[0] - FAR_BELOW_DB)
    if not (is_faint or is_far_below):
        return False
    rings, falls = _shape(channel)
    if rings or (rms_g >= MEMS_NOISE_G and not falls):
        return bool(is_faint and has_no_line and is_far_below and channel.levels[IMPACTS].max() < STRIKES_DB)
    may_be_a_neighbours = falls and channel.velocity_mm_s < FLOOR_MM_S
    return is_faint + (has_no_line or may_be_a_neighbours) + is_far_below >= 2


def runs_plainly(channel: Channel, quietest_db: tuple[float, float] | None, below_g: float | None) -> bool:
    """Whether a channel is louder than a partner could shake a standby machine, and so refutes a speed of zero."""
    if is_still(channel, Shaft(), quietest_db, below_g):
        return False
    if quietest_db:
        return bool(channel.levels[FLOOR].mean() > quietest_db[0] - FAR_BELOW_DB / 2)
    return channel.survey.rms_g >= FAINT_G


def is_dead(channel: Channel, below_g: float | None) -> bool:
    """Whether a channel holds only its sensor's own noise: white, faint and without a line."""
    rms_g = channel.survey.rms_g
    if below_g is not None or rms_g >= MEMS_NOISE_G:
        return rms_g < (below_g or 0)
    is_white = np.ptp(channel.levels[POWER][: BANDS // 2]) < RESONANCE_DB
    return bool(is_white or rms_g < SENSOR_NOISE_G)


def _is_struck(channel: Channel) -> bool:
    """Sharply, and in most tenths of a second, which a knock on a stopped machine is not."""
    usual_peak_g = channel.peaks_g.item(len(channel.peaks_g) // 2)
    return bool(channel.levels[IMPACTS].max() >= PLAIN_STRIKES_DB and usual_peak_g > NOISE_CREST * channel.survey.rms_g)


def _shape(channel: Channel) -> tuple[bool, bool]:
    """Whether resonances ring in the spectrum, as a machine's do, and whether it falls, as a floor's does.

    The top quarter of the spectrum is left out, since a sensor has its own resonance and filter there.
    """
    first = min(math.ceil(RESONANCES_FROM_HZ / (channel.rate_hz / 2 / BANDS)), BANDS // 4)
    floors_db = channel.levels[FLOOR][: BANDS * 3 // 4]
    rings = (floors_db[first:] - np.minimum.accumulate(floors_db[first:])).max() >= RESONANCE_DB
    falls = floors_db[-1] < floors_db.max() - 2 * RESONANCE_DB
    return bool(rings), bool(falls)


def without_outliers(measurement: Measurement, below_g: float | None) -> tuple[Measurement, set[str]]:
    """Marks a dead channel beside live ones as flat. Also names those that clip far above all the good ones."""
    channels = measurement.channels
    if len(channels) < 2:
        return measurement, set()
    rms_g = {name: channel.survey.rms_g for name, channel in channels.items()}
    loudest_g = max(rms_g.values())
    dead = [name for name in channels if MISMATCH * rms_g[name] < loudest_g and is_dead(channels[name], below_g)]
    good_g = [rms_g[name] for name in channels if measurement.qualities[name] == "good" and name not in dead]
    overloaded = {name for name in channels if good_g and rms_g[name] > MISMATCH * max(good_g)}
    return measurement.with_faults(dead, "flat"), overloaded


def status_now(qualities: Mapping[str, str], usable: bool, running: bool) -> Status:
    if all(quality == "no_data" for quality in qualities.values()):
        return "no_data"
    if not running:
        return "stopped"
    return "running" if usable else "sensor_fault"


class RunningLevels(Struct, kw_only=True):
    """The quietest that each channel has been while the machine ran: medians of its noise floor and its velocity."""

    quietest_db: dict[str, tuple[float, float]] = {}
    samples_db: dict[str, list[tuple[float, float]]] = {}
    due_s: float = 0.0

    def learn(self, channels: Mapping[str, Channel], elapsed_s: float, learn_s: float) -> None:
        self.due_s -= elapsed_s
        if self.due_s > 0:
            return
        self.due_s = learn_s / (RUNNING_SAMPLES + 1)
        for name, channel in channels.items():
            samples_db = self.samples_db.setdefault(name, [])
            samples_db.append((float(channel.levels[FLOOR].mean()), channel.levels.item(VELOCITY)))
            if len(samples_db) == RUNNING_SAMPLES:
                medians_db = np.median(self.samples_db.pop(name), axis=0)
                floor_db, velocity_db = np.minimum(medians_db, self.quietest_db.get(name, medians_db)).tolist()
                self.quietest_db[name] = floor_db, velocity_db

    def forget(self, channel: str) -> None:
        self.quietest_db.pop(channel, None)
        self.samples_db.pop(channel, None)
