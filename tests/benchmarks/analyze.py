"""`bearingd analyze --jsonl` on each format, through the command: processor time and peak memory.

Name parts to run only those: `python -m tests.benchmarks.analyze each_format snapshots reading manifest huge`.
`manifest` is timed by the clock, so it needs a quiet machine, and `huge` needs 2 GB free in the temporary folder.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from bearingd import simulator
from bearingd.recordings import open_recording
from tests.support.daemon import BEARINGD
from tests.support.recordings import WRITERS, write_csv

RATE = 25600
SHORT_S, LONG_S = 10, 120
SNAPSHOTS = 1000
RECORDINGS = 200
LARGE_BYTES = 2 * 10**8
HUGE_BYTES = 2 * 10**9
OPTIONS = ["--rate", str(RATE), "--rpm", "1800", "--bearing", "6205", "--learn-seconds", "10", "--jsonl"]
# A child's peak memory starts from its parent's, so a small process stands between.
USAGE = """import resource, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
lines, status, usage = sum(1 for _ in child.stdout), child.wait(), resource.getrusage(resource.RUSAGE_CHILDREN)
print(lines, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, status)"""


def analyze(path, messages, *options):
    """Processor seconds, start-up included, and peak resident megabytes."""
    command = [sys.executable, "-c", USAGE, *BEARINGD, "analyze", path, *OPTIONS, *options]
    lines, processor_s, peak_mb, status = map(float, subprocess.check_output(command).split())
    assert (status, lines) == (0, messages)
    return processor_s, peak_mb


def signal(seconds):
    sensor = simulator.Simulator(simulator.Machine(), seed=1)
    return np.concatenate([sensor.read(RATE, simulator.Damage("outer_race", 0.3)) for _ in range(seconds)])


def each_format(folder) -> Iterator[tuple[str, str]]:
    samples = np.tile(signal(SHORT_S), (LONG_S // SHORT_S, 1))
    np.save(folder / "warm.npy", samples[: SHORT_S * RATE])
    analyze(folder / "warm.npy", SHORT_S)  # fills the compile cache
    for suffix, write in WRITERS.items():
        scale = 32 if suffix == ".flac" else 1
        figures = []
        for seconds in (SHORT_S,) if suffix == ".xlsx" else (SHORT_S, LONG_S):  # a sheet has a million rows
            path = folder / f"{seconds}{suffix}"
            write(path, samples[: seconds * RATE] / scale, RATE, **{"digits": "%.6f"} if suffix == ".csv" else {})
            processor_s, peak_mb = analyze(path, seconds, "--g-per-count", str(scale))
            figures.append(f"{seconds} s in {processor_s:.2f} s and {peak_mb:.0f} MB")
            path.unlink()
        yield f"`analyze` on {suffix}", "; ".join(figures)


def snapshots(folder) -> Iterator[tuple[str, str]]:
    (series := folder / "series").mkdir()
    write_csv(series / "0.csv", signal(1)[: RATE // 10], RATE, digits="%.6f")
    for number in range(1, SNAPSHOTS):
        (series / f"{number}.csv").hardlink_to(series / "0.csv")
    start_s = time.perf_counter()
    processor_s, peak_mb = analyze(series, SNAPSHOTS, "--interval", "10")
    figures = f"{processor_s:.2f} s and {peak_mb:.0f} MB; {time.perf_counter() - start_s:.2f} s by the clock"
    yield f"`analyze` on a folder of {SNAPSHOTS} CSV snapshots of 0.1 s", figures


def write_huge(path, second, size=HUGE_BYTES):
    """That second again and again; returns how many times."""
    if path.suffix == ".csv":
        rows = "".join(f"@{f'{n / RATE:.6f}'[1:]},{x:.5f},{y:.5f},{z:.5f}\n" for n, (x, y, z) in enumerate(second))
        seconds = size // len(rows)
        with path.open("w") as file:
            file.write("time,x,y,z\n")
            file.writelines(rows.replace("@", str(whole)) for whole in range(seconds))
        return seconds
    seconds = size // second.nbytes
    if path.suffix == ".wav":
        with soundfile.SoundFile(path, "w", RATE, 3, "FLOAT") as file:
            for _ in range(seconds):
                file.write(second)
    else:
        np.lib.format.open_memmap(path, "w+", np.float32, (seconds * RATE, 3)).reshape(seconds, RATE, 3)[:] = second
    return seconds


def reading(folder) -> Iterator[tuple[str, str]]:
    write_huge(path := folder / "large.csv", signal(1), LARGE_BYTES)
    open_recording(path)  # imports the reader
    start_s = time.process_time()
    for _ in open_recording(path).blocks():
        pass
    speed = path.stat().st_size / 1e6 / (time.process_time() - start_s)
    yield "Reading 200 MB of CSV, without judging it", f"{speed:.0f} MB a second"
    path.unlink()


def manifest(folder) -> Iterator[tuple[str, str]]:
    """The best of three runs each. They take turns, so that a busy spell falls on both."""
    np.save(folder / "r0.npy", signal(SHORT_S))
    for number in range(1, RECORDINGS):
        (folder / f"r{number}.npy").hardlink_to(folder / "r0.npy")
    (listing := folder / "manifest.csv").write_text("file\n" + "".join(f"r{n}.npy\n" for n in range(RECORDINGS)))

    def wall_s(*options):
        start_s = time.perf_counter()
        lines = subprocess.check_output([*BEARINGD, "analyze", "--manifest", listing, *OPTIONS, *options])
        assert lines.count(b"\n") == RECORDINGS * SHORT_S
        return time.perf_counter() - start_s

    one_s, all_s = np.min([(wall_s("--jobs", "1"), wall_s()) for _ in range(3)], axis=0)
    figures = f"{one_s:.1f} s on one core, {all_s:.1f} s on all: {one_s / all_s:.2f} times as fast"
    yield f"`analyze` on a manifest of {RECORDINGS} recordings of {SHORT_S} s", figures


def huge(folder) -> Iterator[tuple[str, str]]:
    for suffix in (".npy", ".wav", ".csv"):
        seconds = write_huge(path := folder / f"huge{suffix}", signal(1))
        processor_s, peak_mb = analyze(path, seconds)
        yield f"`analyze` on 2 GB of {suffix}", f"{seconds} s in {processor_s:.1f} s and {peak_mb:.0f} MB"
        path.unlink()


PARTS = {part.__name__: part for part in (each_format, snapshots, reading, manifest, huge)}


def measure(parts=PARTS) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            yield from PARTS[part](Path(folder))


if __name__ == "__main__":
    for figure, value in measure(sys.argv[1:] or PARTS):
        print(f"{figure}: {value}", flush=True)
