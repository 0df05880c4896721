"""Fits the health DBN as Xu has it, with no labels: RBMs down to one unit, then fine-tuning on reconstruction."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from bearingd.dsp.bands import BANDS
from bearingd.errors import ConfigError, UserError
from bearingd.monitor.detectors.health_network import SCALE_DB, NetworkWeigher, rises_db
from bearingd.monitor.network import ModelInfo, Network
from bearingd.samples import Floats
from bearingd.simulator import Simulator, random_machine
from bearingd_training.dbn import Recipe, fit_autoencoder
from bearingd_training.export import export
from bearingd_training.health_examples import WINDOW_S, WINDOWS, Excerpt, excerpts, varied_evidence

HIDDEN_SIZES = (8, 4, 2, 1)
# Without the decay, one output folds the examples into a curve along which the rise may go back.
RECIPE = Recipe(pretrain_epochs=5, finetune_epochs=60, weight_decay=0.004)
EXAMPLES = 20_000
MOST_EXCERPTS = 200  # drawn evenly from recordings of any length
HELD_OUT = 0.05  # of the examples, to measure the network on
SIMULATED_MACHINES = 120

CARD = """# health.onnx

The health network: a 16-8-4-2-1 DBN, pretrained as RBMs and fine-tuned on its own reconstruction, with no labels.
It reads how far each of one channel's 16 bands stands over its baseline, in rising order, at any rate. The monitor
reads its one output as the even rise of all bands that would give the same.

It was fitted on {origin}: {count:,} excerpts of 2 s, seed {seed}.
On examples that were held out, it differs from the mean of its inputs by {difference_db:.2g} dB RMS.
"""


class Fit(NamedTuple):
    path: Path
    excerpts: int  # how many the recordings gave
    difference_db: float  # from the mean of its inputs


def fit(
    windows: Iterable[tuple[Floats, float]], origin: str, folder: Path, seed: int, epochs: int | None = None
) -> Fit:
    """Writes health.onnx and its card, from (samples, rate) windows."""
    rng = np.random.default_rng(seed)
    sample, count = _sampled(excerpts(windows), rng)
    if not count:
        raise UserError(
            f"the recordings hold no usable vibration: it takes {WINDOWS * WINDOW_S:g} s of a working sensor"
        )
    evidence = rng.permutation(np.concatenate([varied_evidence(each, EXAMPLES // len(sample), rng) for each in sample]))
    held_out, examples = np.split(rises_db(evidence), [round(HELD_OUT * len(evidence))])
    recipe = replace(RECIPE, finetune_epochs=epochs) if epochs else RECIPE
    dbn = fit_autoencoder(examples, HIDDEN_SIZES, recipe, seed, (examples.mean(), 1 / examples.std()))
    info = ModelInfo(features="rises", inputs=BANDS)
    with TemporaryDirectory() as scratch:
        export(dbn, info, Path(scratch, "health.onnx"), held_out)
        try:
            weigh = NetworkWeigher(Network(Path(scratch, "health.onnx")))
        except ConfigError:
            raise UserError(
                "the network's output does not rise with vibration: use more epochs or another seed"
            ) from None
    means_db = np.clip(held_out.mean(axis=1), SCALE_DB[0], SCALE_DB[-1])
    difference_db = float(np.sqrt(np.mean((weigh(held_out) - means_db) ** 2)))
    export(dbn, info, folder / "health.onnx", held_out)
    (folder / "health.md").write_text(CARD.format(origin=origin, count=count, seed=seed, difference_db=difference_db))
    return Fit(folder / "health.onnx", count, difference_db)


def _sampled(found: Iterable[Excerpt], rng: np.random.Generator) -> tuple[list[Excerpt], int]:
    """An even sample in bounded memory, and how many there were."""
    sample: list[Excerpt] = []
    count = 0
    for count, excerpt in enumerate(found, 1):
        if count <= MOST_EXCERPTS:
            sample.append(excerpt)
        elif (index := rng.integers(count)) < MOST_EXCERPTS:
            sample[index] = excerpt
    return sample, count


def build(folder: Path, seed: int) -> Fit:
    """The shipped model."""
    return fit(_simulated_windows(seed), f"{SIMULATED_MACHINES} simulated machines alone", folder, seed)


def _simulated_windows(seed: int) -> Iterator[tuple[Floats, float]]:
    rng = np.random.default_rng(seed)
    for _ in range(SIMULATED_MACHINES):
        machine = replace(random_machine(rng), channels=1)
        samples = Simulator(machine, int(rng.integers(2**31))).read(WINDOWS * round(WINDOW_S * machine.rate_hz))
        yield np.ascontiguousarray(samples.T), machine.rate_hz
