"""The figures of docs/machines.md: BEARINGD_DATA=FOLDER python -m tests.benchmarks shaft"""

import csv
import os
import time
from collections import Counter
from pathlib import Path

import numpy as np

from bearingd.bearings import Orders
from bearingd.config.machine import Drivetrain
from bearingd.monitor.operation.orders import OrderMeter
from tests.support.bench import Bench
from tests.support.shaft import Rotation, ShaftStages, segments, tracker

NAMEPLATES = {"right": 1.0, "20% high": 1.2, "none": 0}
SAME_SPEED = 0.09  # some of the published speeds are only the drive's setting


def measure():
    for rpm, rate_hz, channels in ((1480, 25600, 3), (45, 25600, 3), (1480, 2560, 1), (1480, 51200, 8)):
        yield f"CPU a second, {channels} channels at {rate_hz} Hz, {rpm} rpm", cost(rpm, rate_hz, channels)
    if folder := os.environ.get("BEARINGD_DATA"):
        rows = read(folder, "records.csv", "more_records.csv")
        yield from speeds(rows + read(folder, "runs.csv", "more_runs.csv"))
        yield from findings(rows)


def read(folder, *manifests):
    tables = (csv.DictReader(Path(folder, name).read_text().splitlines()) for name in manifests)
    return [row | {"file": Path(folder, row["file"])} for table in tables for row in table]


def cost(rpm, rate_hz, channels):
    rotation, speed, meter = Rotation(rpm, rate_hz, channels, noise_g=0.01), tracker(rpm), OrderMeter(Drivetrain())
    spent = []
    for _ in range(60):
        windows = segments(rotation.second(), rate_hz)
        assert windows[0].envelopes.size  # other stages need these too
        start = time.process_time()
        meter.update(windows, speed.update(windows, 1.0), 1.0)
        spent.append(time.process_time() - start)
    return f"{1000 * np.median(spent[20:]):.2f} ms"


def seconds(row):
    samples, rate_hz = np.load(row["file"]).T, int(row["rate"])
    return [samples[:, start : start + rate_hz] for start in range(0, samples.shape[1] - rate_hz + 1, rate_hz)]


def speeds(rows):
    """Every message of a whole monitor. A run's snapshots count only if they are long enough to show a speed."""
    counts = {name: Counter() for name in NAMEPLATES}
    for row in rows:
        is_run = "interval" in row
        windows = np.load(row["file"]).transpose(0, 2, 1) if is_run else seconds(row)
        if windows[0].shape[1] < int(row["rate"]):
            continue
        orders = Orders(*map(float, row["orders"].split(","))) if row["orders"] else None
        for name, factor in NAMEPLATES.items():
            channels = tuple("abcd"[: len(windows[0])])
            bench = Bench(channels, int(row["rate"]), rpm=factor * float(row["rpm"]) or None, orders=orders)
            for window in windows:
                health = bench.step(window, float(row.get("interval", 1)), follows=not is_run)
                is_right = health.rpm and abs(health.rpm / float(row["rpm"]) - 1) < SAME_SPEED
                unmeasured = "in doubt" if health.rpm_found else "none"
                counts[name][unmeasured if health.rpm_source != "vibration" else "right" if is_right else "wrong"] += 1
    for name, count in counts.items():
        shares = (f"{kind} {count[kind] / count.total():.1%}" for kind in ("right", "in doubt", "none", "wrong"))
        yield f"Speed in {count.total()} messages, nameplate {name}", ", ".join(shares)


def findings(rows):
    """Each recording against the other sound one of its rig at its speed, or the first if there are several."""
    counts = {}
    for row in rows:
        if row["set"] not in ("adi", "gearbox", "uestc"):
            continue
        rig = [other for other in rows if other["set"] == row["set"]]
        sound = [other for other in rig if other["label"] == "normal" and other["rpm"] == row["rpm"] and other != row]
        stages, rate_hz = ShaftStages(max(float(other["rpm"]) for other in rig)), int(row["rate"])
        for second in seconds((sound or [row])[0]):
            stages.step(second, rate_hz, follows=False)
        stages.remember()
        for second in 4 * seconds(row):
            found = stages.step(second, rate_hz, follows=False)
        over = "over" if max(stages.view.velocity_mm_s.values()) > 7.1 else "under"
        label = "bearing" if row["label"] in ("inner_race", "outer_race", "rolling_element") else row["label"]
        counts.setdefault(f"{label}, {over} 7.1 mm/s", Counter())[" and ".join(found) or "nothing"] += 1
    for name, count in sorted(counts.items()):
        yield name, ", ".join(f"{kind} {number}" for kind, number in count.most_common())
