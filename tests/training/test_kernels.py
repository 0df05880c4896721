"""The kernels against NumPy and against finite differences."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from bearingd_training import kernels


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def test_the_sigmoid_is_accurate_everywhere():
    x = np.concatenate([np.linspace(-40, 40, 100_001), [-np.inf, np.inf, -1e30, 1e30]]).astype(np.float32)
    values = x[None].copy()
    kernels.sigmoid(values)
    np.testing.assert_allclose(values[0], expit(x), atol=1e-6)


@pytest.mark.parametrize("gaussian", [False, True])
def test_contrast_is_one_step_of_contrastive_divergence(gaussian):
    rng = np.random.default_rng(0)
    v0, noise = rng.random((50, 7), np.float32), rng.random(3 + 5 * 50, np.float32)
    weights, velocity = random(6, 8), random(6, 8, seed=1)
    w, hidden_bias, visible_bias = weights[:5, :7].T, weights[:5, 7], weights[5, :7]
    h0 = expit(v0 @ w + hidden_bias)
    v1 = (h0 > noise[3:].reshape(5, 50).T) @ w.T + visible_bias
    v1 = v1 if gaussian else expit(v1)
    h1 = expit(v1 @ w + hidden_bias)
    slope = np.block([[h0.T @ v0 - h1.T @ v1, (h0 - h1).sum(axis=0)[:, None]], [(v0 - v1).sum(axis=0), 0]])
    expected = weights + 0.5 * velocity + 0.1 * slope / 50

    batches = kernels.pack(v0, np.arange(50)[None])
    kernels.contrast(batches, np.array([0]), weights, velocity, noise, np.array([3]), gaussian, 0.1, 0.5)
    np.testing.assert_allclose(weights, expected, atol=1e-5)


@pytest.mark.parametrize("output", ["linear", "sigmoid", "softmax"])
def test_descend_follows_the_gradient_of_the_loss(output):
    rng = np.random.default_rng(0)
    x, labels, importance = rng.random((20, 3), np.float32), rng.integers(3, size=20), rng.random(20, np.float32)
    sizes, start = np.array([3, 4, 1, 3]), random(16 + 5 + 6).astype(float)

    def loss(flat):
        first, code, last = flat[:16].reshape(4, 4), flat[16:21].reshape(1, 5), flat[21:].reshape(3, 2)
        hidden = expit(x @ first[:, :-1].T + first[:, -1])
        z = (hidden @ code[:, :-1].T + code[:, -1]) @ last[:, :-1].T + last[:, -1]
        losses = {
            "linear": ((z - x) ** 2 / 2).sum(axis=1),
            "sigmoid": (np.logaddexp(0, z) - x * z).sum(axis=1),
            "softmax": -importance * log_softmax(z, axis=1)[np.arange(20), labels],
        }
        return losses[output].mean() + 0.1 * (flat**2).sum() / 2

    state, count = np.zeros((3, len(start)), np.float32), 20 if output == "softmax" else 0
    state[0] = start
    squashed, penalty = np.array([True, False, output == "sigmoid"]), np.full(len(start), 0.1, np.float32)
    batches, targets = kernels.pack(x, np.arange(20)[None]), (labels[None, :count], importance[None, :count])
    kernels.descend(batches, *targets, sizes, squashed, state, penalty, 0, False, 1.0, 0.0)
    slope = [(loss(start + nudge) - loss(start - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(len(start))]
    np.testing.assert_allclose(start - state[0], slope, atol=1e-4)
