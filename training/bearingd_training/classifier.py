"""A site's own classifier: Tao's network, fitted on its labels and scored on what it has not seen."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, log_loss

from bearingd.dsp import tao
from bearingd.monitor.detectors.defects.site import Settings, TrainingBounds
from bearingd.monitor.network import ModelInfo
from bearingd.samples import Floats
from bearingd_training.classifier_examples import Site
from bearingd_training.classifier_split import Split, split_site
from bearingd_training.compare.tables import markdown
from bearingd_training.dbn import Dbn, Recipe, fit_classifier, search_sizes
from bearingd_training.export import export
from bearingd_training.parallel import run_all

HIDDEN = (12, 12)
RECIPE = Recipe(pretrain_epochs=20, finetune_epochs=20, momentum=0.02, rate=0.002, weight_decay=1e-4)
TRAINING_EXAMPLES = 40_000  # drawn from the recordings, equally for each label
# A few bearings are easily learned by their exact levels. Each example is blurred, as another bearing would differ.
GAIN_SCATTER = 0.7  # in nepers, on all sensors at once: 6 dB
SCATTER = 0.5  # of each feature's standard deviation
LEAST_ORDER_SPREAD = 1.5  # a record's turns share these features, so their chance differences would be learned too
GAIN_POWERS = np.array([0, 1, 2, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0], np.float32)  # of each of Tao's statistics
MARGIN, LEAST_SPREAD = 3.0, 0.3  # how many deviations beyond a label's own range are still familiar


class Fit(NamedTuple):
    dbn: Dbn
    settings: Settings


def train(site: Site, folder: Path, seed: int, epochs: int | None, search: bool, scheduler: str | None) -> str:
    """Writes classifier.onnx, fitted on everything, and its card. Returns the card."""
    labels, of_rows = np.unique([str(row.label) for row in site.rows], return_inverse=True)
    features = np.concatenate(site.tables)
    truth = np.repeat(of_rows, [len(table) for table in site.tables])
    recipe = replace(RECIPE, finetune_epochs=epochs) if epochs else RECIPE
    hidden = search_sizes(features, recipe, seed) if search else HIDDEN
    split = split_site(site, seed)
    tests = [split.folds == fold for fold in np.unique(split.folds)]
    fit = partial(_fit, channels=site.format.channels, hidden=hidden, recipe=recipe, seed=seed)
    shares = [(features[~test], truth[~test]) for test in tests]
    *fits, final = run_all(fit, [*shares, (features, truth)], scheduler, "Training and testing")

    probabilities = np.empty((len(truth), len(labels)), np.float32)
    familiar = np.empty(len(truth), bool)
    for test, (dbn, settings) in zip(tests, fits, strict=True):
        probabilities[test] = dbn.forward(features[test])
        familiar[test] = TrainingBounds(settings).holds(features[test])
    answers = np.where(familiar, probabilities.argmax(axis=1), len(labels))  # the last is `unknown`
    counts = confusion_matrix(truth, answers, labels=range(len(labels) + 1))[:-1]
    settings = msgspec.structs.replace(final.settings, assumed_rpm=site.assumed_rpm, rpms=site.rpms)
    info = ModelInfo(
        features=site.feature_set,
        inputs=features.shape[1],
        channels=site.format.channels,
        rate_hz=site.format.rate_hz,
        labels=tuple(map(str, labels)),
        settings=msgspec.to_builtins(settings),
        assets=site.assets,
    )
    export(
        final.dbn.rescaled(_calibrating_gain(probabilities, truth)),
        info,
        folder / "classifier.onnx",
        features[:: 1 + len(features) // 2000],
    )
    card = _card(site, info, hidden, split, counts, seed)
    (folder / "classifier.md").write_text(card, encoding="utf-8")
    return card


def _fit(share: tuple[Floats, np.ndarray], channels: int, hidden: tuple[int, ...], recipe: Recipe, seed: int) -> Fit:
    features, truth = share
    rng = np.random.default_rng(seed)
    counts = np.bincount(truth)
    spread = features.std(axis=0) + np.float32(1e-3)
    spread[channels * tao.COUNT :] = np.maximum(spread[channels * tao.COUNT :], LEAST_ORDER_SPREAD)
    drawn = rng.choice(len(truth), TRAINING_EXAMPLES, p=1 / counts[truth] / np.count_nonzero(counts))
    blurred = features[drawn] + SCATTER * spread * rng.standard_normal((len(drawn), len(spread)), np.float32)
    gains = GAIN_SCATTER * rng.standard_normal((len(drawn), 1), np.float32)
    blurred[:, : channels * tao.COUNT] += gains * np.tile(GAIN_POWERS, channels)
    dbn = fit_classifier(blurred, truth[drawn], hidden, recipe, seed)

    margin = MARGIN * np.maximum(spread, LEAST_SPREAD)
    ranges = [np.quantile(features[truth == label], [0.001, 0.999], axis=0) for label in np.unique(truth)]
    lows, highs = np.array(ranges, float).transpose(1, 0, 2)
    return Fit(dbn, Settings((lows - margin).round(3).tolist(), (highs + margin).round(3).tolist()))


def _calibrating_gain(probabilities: Floats, truth: np.ndarray) -> float:
    """The factor on the log odds that fits held-out examples best. At most 1: a test only shows overconfidence."""
    logs = np.log(probabilities.astype(float) + 1e-12)
    return float(min(np.linspace(0.3, 1, 15), key=lambda gain: log_loss(truth, softmax(gain * logs, axis=1))))


def _scope(site: Site) -> str:
    speeds = f"only near {', '.join(f'{rpm:g}' for rpm in site.rpms)} rpm" if site.rpms else "at any speed"
    assets = f"only of {', '.join(site.assets)}" if site.assets else "of any asset that is given it"
    return f"It speaks {speeds}, and {assets}, as the manifest's `rpm` and `asset` say."


def _card(site: Site, info: ModelInfo, hidden: tuple[int, ...], split: Split, counts: np.ndarray, seed: int) -> str:
    sizes = "-".join(map(str, (info.inputs, *hidden, len(info.labels))))
    joined = ", joined by evidence at the defect orders" if "orders" in site.feature_set else ""
    specimens = len({row.specimen for row in site.rows if row.specimen})
    paragraphs = [
        "# classifier.onnx",
        f"A {sizes} DBN over Tao's {tao.COUNT} statistics a sensor{joined}. It expects {info.channels} channels at "
        f"{info.rate_hz:g} Hz, in the order of the recordings', and adds nothing far from its training data.",
        f"Fitted on {counts.sum():,} examples from {len(site.rows)} recordings"
        f"{f' of {specimens} specimens' if specimens else ''}, with seed {seed}.",
        _scope(site),
        *site.notes,
        f"## Split by {split.name}: balanced accuracy {np.mean(counts.diagonal() / counts.sum(axis=1)):.1%}",
        markdown(
            ["", *info.labels, "unknown"], [[x, *map(str, row)] for x, row in zip(info.labels, counts, strict=True)]
        ),
        f"Rows are the manifest's labels, and each count is one example, over {len(set(split.folds))} folds. "
        "`unknown` counts as wrong. The exported model was then fitted on all of them.",
        split.meaning,
    ]
    return "\n\n".join(paragraphs) + "\n"
