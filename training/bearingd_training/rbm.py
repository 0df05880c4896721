"""A restricted Boltzmann machine, trained by one step of contrastive divergence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from bearingd.samples import Floats
from bearingd_training.examples import Examples
from bearingd_training.kernels import contrast
from bearingd_training.recipe import Recipe

NOISE_STARTS = 2**16  # each batch samples its hidden units from a random place in one table, which stays in the cache
RARE = 1e-4  # keeps the bias finite for a unit that is always off, or always on


class Rbm(NamedTuple):
    weights: Floats  # (visible, hidden)
    hidden_bias: Floats
    visible_bias: Floats


def random_rbm(visible: int, hidden: int, rng: np.random.Generator) -> Rbm:
    """Glorot's scale. From the customary 0.01, six narrow layers pass on less than float32 can resolve."""
    weights = rng.uniform(-1, 1, (visible, hidden)) * np.sqrt(6 / (visible + hidden))
    return Rbm(weights.astype(np.float32), np.zeros(hidden, np.float32), np.zeros(visible, np.float32))


def fit_rbm(
    start: Rbm,
    examples: Examples,
    recipe: Recipe,
    rng: np.random.Generator,
    gaussian: bool = False,
    tick: Callable[[], object] = lambda: None,
) -> Rbm:
    """Hidden units are binary. Visible ones are probabilities, or `gaussian` with unit variance."""
    weights = np.ascontiguousarray(
        np.block([[start.weights.T, start.hidden_bias[:, None]], [start.visible_bias, 0]]), np.float32
    )
    velocity = np.zeros_like(weights)
    noise = rng.random(NOISE_STARTS + len(weights) * examples.batch, np.float32)
    # Shuffling into new batches costs as much as learning from them, so data in memory keeps its batches, reordered.
    kept = list(examples.epoch(rng)) if examples.fits_in_memory else None
    for epoch in range(recipe.pretrain_epochs):
        rate = recipe.rate * recipe.rate_factor(epoch)
        for batches, _ in kept or examples.epoch(rng):
            order = rng.permutation(len(batches))
            starts = rng.integers(NOISE_STARTS, size=len(batches))
            contrast(batches, order, weights, velocity, noise, starts, gaussian, rate, float(recipe.momentum))
        tick()
    learned = Rbm(weights[:-1, :-1].T.copy(), weights[:-1, -1].copy(), weights[-1, :-1].copy())
    return learned if gaussian else _centred(learned, examples.sample())


def _centred(rbm: Rbm, sample: Floats) -> Rbm:
    """Training saw sampled hidden units; a network passes on probabilities, which shifts the mean reconstruction."""
    rebuilt = expit(expit(sample @ rbm.weights + rbm.hidden_bias) @ rbm.weights.T + rbm.visible_bias)
    wanted, found = (logit(np.clip(units.mean(axis=0), RARE, 1 - RARE)) for units in (sample, rebuilt))
    return rbm._replace(visible_bias=rbm.visible_bias + wanted - found)
