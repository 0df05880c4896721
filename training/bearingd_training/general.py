"""The shipped classifier: pretrained on the simulator, and fine-tuned on real recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from bearingd.monitor.detectors.defects.features import FEATURES, columns
from bearingd.monitor.detectors.defects.odds import CLASSES
from bearingd.monitor.network import ModelInfo
from bearingd.recordings import Row
from bearingd.samples import Floats
from bearingd_training.compare.tables import markdown
from bearingd_training.dbn import Dbn, Recipe, fit_classifier, refit_classifier
from bearingd_training.export import export
from bearingd_training.general_cases import SIMULATOR
from bearingd_training.general_examples import (
    Examples,
    joined,
    probe_features,
    real_examples,
    simulated_examples,
    taught,
)
from bearingd_training.parallel import run_all

BATCHES, CASES_A_BATCH = 8, 1000  # of simulated machines, and as many of real recordings
HIDDEN, MEMBERS = (48, 24), 6  # one network's answer on a real machine varies with its seed; a committee's hardly does
PRETRAINING = Recipe(pretrain_epochs=1, finetune_epochs=3, rate=0.002, weight_decay=2e-5)
FINE_TUNING = replace(PRETRAINING, finetune_epochs=6, finetune_rate=0.005)
COPIES, SCATTER = 2, 0.2  # each example is learned in copies, blurred by this share of each feature's deviation
ELEMENT_WEIGHT = 2.0  # a sound bearing has lines at its races' orders, but none at its elements'


def build(folder: Path, rows: Sequence[Row], seed: int, scheduler: str | None = None) -> None:
    """Writes classifier.onnx and its card. With no recordings it is fitted on the simulator alone."""
    examples = make_examples(rows, seed, scheduler)
    write(fine_tuned(pretrained(examples, seed), examples, seed), examples, folder, seed)


def make_examples(rows: Sequence[Row], seed: int, scheduler: str | None = None) -> Examples:
    seeds = [(seed, batch) for batch in range(BATCHES)]
    real = run_all(partial(real_examples, rows, CASES_A_BATCH), seeds, scheduler, "Stretching recordings")
    simulated = run_all(partial(simulated_examples, CASES_A_BATCH), seeds, scheduler, "Simulating machines")
    return joined([examples for batch in (*real, *simulated) for examples in batch])


def pretrained(examples: Examples, seed: int) -> list[Dbn]:
    """The committee's members, which have seen only the simulator."""
    simulated = examples.only((examples.rigs == SIMULATOR).all(axis=1))
    scaling = simulated.features.mean(axis=0), 1 / (simulated.features.std(axis=0) + 0.01)
    members = []
    for own_seed in range(seed * MEMBERS, (seed + 1) * MEMBERS):
        features, classes, weights = blurred(simulated, scaling[1], own_seed)
        members.append(fit_classifier(features, classes, HIDDEN, PRETRAINING, own_seed, scaling, weights, len(CLASSES)))
    return members


def fine_tuned(members: Sequence[Dbn], examples: Examples, seed: int) -> Dbn:
    """The simulated examples stay among the real ones, or it would forget what no recording shows."""
    tuned = []
    for own_seed, member in enumerate(members, seed * MEMBERS):
        features, classes, weights = blurred(examples, member.scale, own_seed)
        tuned.append(refit_classifier(member, features, classes, FINE_TUNING, own_seed, weights))
    return _committee(tuned)


def blurred(examples: Examples, scale: Floats, seed: int) -> tuple[Floats, np.ndarray, np.ndarray]:
    """The features, classes and weights of the copies."""
    scatter = np.float32(SCATTER) / scale
    scatter[columns("sought")] = 0
    features, classes = np.tile(examples.features, (COPIES, 1)), np.tile(taught(examples), COPIES)
    features += scatter * np.random.default_rng(seed).standard_normal(features.shape, np.float32)
    return features, classes, np.where(classes == CLASSES.index("rolling_element"), ELEMENT_WEIGHT, 1)


def _committee(members: list[Dbn]) -> Dbn:
    """One wider network of the same depth, whose last sums are the mean of the members'."""
    first, second, last = (list(zip(*layer, strict=True)) for layer in zip(*(x.layers for x in members), strict=True))
    layers = [
        (np.hstack(first[0]), np.concatenate(first[1])),
        (block_diag(*second[0]), np.concatenate(second[1])),
        (np.vstack(last[0]) / len(members), np.mean(last[1], axis=0)),
    ]
    return replace(members[0], layers=layers)


def write(dbn: Dbn, examples: Examples, folder: Path, seed: int) -> None:
    """The metadata has the rigs, so that none is scored unawares, and a probe's features, so that a change shows."""
    counts = Counter(examples.rigs[:, 0].tolist())
    settings = {"rigs": sorted(counts), "probe": probe_features().astype(float).round(3).tolist()}
    info = ModelInfo(features="orders", inputs=FEATURES, labels=CLASSES, settings=settings)
    export(dbn, info, folder / "classifier.onnx", examples.features[:1000])
    sizes = "-".join(map(str, (FEATURES, *HIDDEN, len(CLASSES))))
    card = f"""# classifier.onnx

The general fault classifier: the mean of {MEMBERS} DBNs of {sizes} units. It judges one family of envelope lines at a
time: each defect of each bearing, and the strongest strikes at any order. It takes any number of sensors at any rate.

`bearingd-train shipped`, with seed {seed}, pretrained it on the simulator and fine-tuned it on these families of lines:

{markdown(["From", "Families"], [[rig, f"{count:,}"] for rig, count in sorted(counts.items())])}

A score on these rigs is not blind. docs/diagnosis.md has the scores with each rig left out, and credits the recordings.
"""
    (folder / "classifier.md").write_text(card, encoding="utf-8")
