"""Deep belief networks: stacked RBMs, then fine-tuning on reconstruction or on labels.

`data` is always (examples, inputs), and may be a memory map: it is read a chunk at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from bearingd.errors import UserError
from bearingd.samples import Floats
from bearingd_training.examples import Examples, in_order
from bearingd_training.finetune import Layer, Targets, finetune
from bearingd_training.parallel import progress
from bearingd_training.rbm import Rbm, fit_rbm, random_rbm
from bearingd_training.recipe import TAO, XU, Activation, Recipe

__all__ = [
    "TAO",
    "XU",
    "Dbn",
    "Recipe",
    "fit_autoencoder",
    "fit_classifier",
    "pretrain",
    "refit_classifier",
    "search_sizes",
]

Scaling = tuple[ArrayLike, ArrayLike]  # offset and scale, for each input or for all

WORKING_DEVIATIONS = 0.1, 1.0  # of a unit's sum as fine-tuning starts
LEAST_DEVIATION = 1e-3  # limits the gain of a unit that never moves
SEARCH_WIDTHS = (4, 8, 12, 16, 24, 32)
SEARCH_DEPTHS = (2, 3)
SEARCH_TARGET = 0.01  # the share of the inputs' variance that a network may lose and be large enough
SEARCH_EXAMPLES = 20_000  # enough to rank networks of a few thousand weights


@dataclass(frozen=True)
class Dbn:
    """`(x - offset) * scale`, then the layers: sigmoid ones, and a last with the `output` activation."""

    offset: Floats
    scale: Floats
    layers: Sequence[Layer]
    output: Activation

    def forward(self, x: Floats) -> Floats:
        x = np.asarray(x, np.float32) - self.offset
        x *= self.scale
        for depth, (weights, bias) in enumerate(self.layers, 1):
            x = x @ weights + bias
            if depth < len(self.layers) or self.output == "sigmoid":
                x = expit(x)
            elif self.output == "softmax":
                x = softmax(x, axis=1)
        return x

    def rescaled(self, gain: float, shift: float = 0.0) -> "Dbn":
        """The network with `gain * z + shift` in place of its last layer's sums: to orient or calibrate it."""
        weights, bias = self.layers[-1]
        return replace(self, layers=[*self.layers[:-1], (weights * float(gain), bias * float(gain) + float(shift))])


def fit_autoencoder(
    data: Floats, hidden_sizes: Sequence[int], recipe: Recipe, seed: int, scaling: Scaling | None = None
) -> Dbn:
    """The encoder of a stack of RBMs that was unrolled and fine-tuned on reconstruction."""
    return _autoencoder(data, hidden_sizes, recipe, seed, scaling)[0]


def fit_classifier(
    data: Floats,
    labels: NDArray[np.integer[Any]],
    hidden_sizes: Sequence[int],
    recipe: Recipe,
    seed: int,
    scaling: Scaling | None = None,
    weights: ArrayLike | None = None,
    classes: int | None = None,
) -> Dbn:
    """A softmax over that many classes, or else 0 to `labels.max()`. `weights` says how much each example counts."""
    rng = np.random.default_rng(seed)
    scaler = _scaler(data, recipe, scaling)
    rbms = pretrain(data, scaler, hidden_sizes, recipe, rng)
    rbms.append(random_rbm(hidden_sizes[-1], classes or int(np.max(labels)) + 1, rng))
    return refit_classifier(replace(scaler, layers=_upward(rbms), output="softmax"), data, labels, recipe, rng, weights)


def refit_classifier(
    dbn: Dbn,
    data: Floats,
    labels: NDArray[np.integer[Any]],
    recipe: Recipe,
    seed: int | np.random.Generator,
    weights: ArrayLike | None = None,
) -> Dbn:
    """Fine-tunes it further."""
    importance = np.ones(len(data), np.float32) if weights is None else np.asarray(weights, np.float32)
    targets = Targets(np.asarray(labels, np.intp), importance / importance.mean())
    if any(part.shape != (len(data),) or part.min() < 0 for part in targets):
        raise ValueError(f"each of the {len(data)} examples needs one label and one weight, neither negative")
    activations: list[Activation] = ["sigmoid" for _ in dbn.layers[1:]]
    examples = Examples(data, replace(dbn, layers=[]).forward, recipe.batch)
    layers = finetune(dbn.layers, [*activations, "softmax"], examples, targets, recipe, np.random.default_rng(seed))
    return _converged(replace(dbn, layers=layers))


def pretrain(
    data: Floats, scaler: Dbn, hidden_sizes: Sequence[int], recipe: Recipe, rng: np.random.Generator
) -> list[Rbm]:
    """Greedy training: each RBM learns from the hidden probabilities of the one below."""
    rbms: list[Rbm] = []
    with progress(len(hidden_sizes) * recipe.pretrain_epochs, "Pretraining") as bar:
        for visible, hidden in pairwise([data.shape[1], *hidden_sizes]):
            rbm = random_rbm(visible, hidden, rng)
            if recipe.pretrain_epochs:
                examples = Examples(data, replace(scaler, layers=_upward(rbms), output="sigmoid").forward, recipe.batch)
                gaussian = not rbms and recipe.visible == "linear"
                rbm = fit_rbm(rbm, examples, recipe, rng, gaussian, bar.update)
            rbms.append(rbm)
    return rbms


def search_sizes(data: Floats, recipe: Recipe, seed: int) -> tuple[int, ...]:
    """Tao's search: the smallest hidden layers that reconstruct the data well enough, or else the best."""
    errors = search_errors(data, recipe, seed)
    return min(errors, key=errors.__getitem__)


def search_errors(data: Floats, recipe: Recipe, seed: int) -> dict[tuple[int, ...], float]:
    """The share of the scaled inputs' variance that each network loses, up to the first that meets the target."""
    rows = np.random.default_rng(seed).choice(len(data), min(len(data), SEARCH_EXAMPLES), replace=False)
    sample = np.asarray(data[np.sort(rows)], np.float32)
    errors = {}
    candidates = [(width,) * depth for width in SEARCH_WIDTHS for depth in SEARCH_DEPTHS]
    with progress(len(candidates), "Searching sizes", alone=True) as bar:
        for sizes in candidates:
            encoder, decoder = _autoencoder(sample, sizes, recipe, seed, None)
            scaled = replace(encoder, layers=[]).forward(sample)
            lost = np.mean((decoder.forward(encoder.forward(sample)) - scaled) ** 2)
            errors[sizes] = float(lost / (scaled.var(axis=0).mean() or 1))
            bar.update()
            if errors[sizes] < SEARCH_TARGET:
                break
    return errors


def _autoencoder(
    data: Floats, hidden_sizes: Sequence[int], recipe: Recipe, seed: int, scaling: Scaling | None
) -> tuple[Dbn, Dbn]:
    rng = np.random.default_rng(seed)
    scaler = _scaler(data, recipe, scaling)
    rbms = pretrain(data, scaler, hidden_sizes, recipe, rng)
    unrolled = _upward(rbms) + [(rbm.weights.T, rbm.visible_bias) for rbm in reversed(rbms)]
    inner: list[Activation] = ["sigmoid" for _ in rbms[1:]]
    examples = Examples(data, scaler.forward, recipe.batch)
    activations = [*inner, recipe.code, *inner, recipe.visible]
    if recipe.finetune_epochs:
        unrolled = _normalised(unrolled, activations, examples.sample())
    layers = finetune(unrolled, activations, examples, None, recipe, rng)
    decoder = Dbn(np.zeros(1, np.float32), np.ones(1, np.float32), layers[len(rbms) :], recipe.visible)
    return _converged(replace(scaler, layers=layers[: len(rbms)], output=recipe.code)), decoder


def _normalised(layers: Sequence[Layer], activations: Sequence[Activation], sample: Floats) -> list[Layer]:
    """Centres each hidden unit's sum, and brings its deviation into the sigmoid's working range.

    Pretraining saturates binary units on strong inputs, and a narrow code fine-tuned from there stays a step.
    On weak inputs each layer passes on less than the one below, until there is no gradient left.
    """
    normalised = []
    for (weights, _), activation in zip(layers[:-1], activations[:-1], strict=True):
        sums = sample @ weights
        centre = sums.mean(axis=0)
        deviation = np.maximum(sums.std(axis=0), LEAST_DEVIATION)
        gain = np.clip(deviation, *WORKING_DEVIATIONS) / deviation
        normalised.append((weights * gain, -centre * gain))
        sample = (sums - centre) * gain
        sample = expit(sample) if activation == "sigmoid" else sample
    return [*normalised, layers[-1]]


def _upward(rbms: Sequence[Rbm]) -> list[Layer]:
    return [(rbm.weights, rbm.hidden_bias) for rbm in rbms]


def _scaler(data: Floats, recipe: Recipe, scaling: Scaling | None) -> Dbn:
    """A network of no layers. Unless `scaling` is given, it maps each input to 0–1 or standardises it."""
    if not data.size:
        raise UserError("there are no examples to train on")
    if not all(np.isfinite(chunk).all() for chunk in in_order(data)):
        raise UserError("the training examples hold NaN or infinity")
    if scaling is None:
        if recipe.visible == "sigmoid":
            origin = np.min([chunk.min(axis=0) for chunk in in_order(data)], axis=0)
            spread = np.max([chunk.max(axis=0) for chunk in in_order(data)], axis=0) - origin
        else:
            origin = sum(chunk.sum(axis=0, dtype=np.float64) for chunk in in_order(data)) / len(data)
            spread = np.sqrt(sum(((chunk - origin) ** 2).sum(axis=0) for chunk in in_order(data)) / len(data))
        scaling = origin, 1 / np.where(spread > 0, spread, 1)
    offset, scale = (np.broadcast_to(part, data.shape[1]).astype(np.float32) for part in scaling)
    return Dbn(offset, scale, [], "linear")


def _converged(dbn: Dbn) -> Dbn:
    if not all(np.isfinite(part).all() for layer in dbn.layers for part in layer):
        raise UserError("training diverged: the examples are scaled too widely for the learning rate")
    return dbn
