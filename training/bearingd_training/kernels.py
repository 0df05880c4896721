"""The inner loops of training. They share a file because Numba's cache tracks only the file that defines a kernel.

A batch is laid out as (units + 1, examples), and its last row is all ones. A layer's weights are (outputs, inputs + 1),
with the bias in the last column. So one product applies weights and bias, another gives the gradient of both, and
everything else is a loop over contiguous memory that vectorises however narrow the layer is. The products are
`np.dot`, which Numba takes from SciPy's BLAS.
"""

import numpy as np
from numpy.typing import NDArray

from bearingd.dsp.jit import kernel
from bearingd.samples import Floats

Indices = NDArray[np.intp]

ZERO = np.float32(0)
ONE = np.float32(1)
SATURATED = np.float32(16)  # beyond this a sigmoid is within float32's resolution of 0 or 1
ADAM_MEAN = 0.9  # these three are Kingma and Ba's
ADAM_SQUARE = 0.999
ADAM_FLOOR = 1e-8


@kernel
def sigmoid(values: Floats) -> None:
    """In place, to within 1e-6. `exp` would not vectorise.

    exp(x / 8) is close to up / down, its third-order Padé form, so the sigmoid is up^8 / (up^8 + down^8).
    """
    flat = values.ravel()
    for i in range(len(flat)):
        x = min(max(flat[i], -SATURATED), SATURATED)
        even = ONE + x * x * np.float32(1 / 640)
        odd = x * (np.float32(1 / 16) + x * x * np.float32(1 / 61440))
        up = even + odd
        down = even - odd
        for _ in range(3):
            up *= up
            down *= down
        flat[i] = up / (up + down)


@kernel
def pack(rows: Floats, picks: Indices) -> Floats:
    """The rows that `picks` (batches, examples) names, as batches."""
    units = rows.shape[1]
    batches = np.ones((len(picks), units + 1, picks.shape[1]), np.float32)
    for b in range(len(picks)):
        for unit in range(units):
            for example in range(picks.shape[1]):
                batches[b, unit, example] = rows[picks[b, example], unit]
    return batches


@kernel
def contrast(
    batches: Floats,
    order: Indices,
    weights: Floats,
    velocity: Floats,
    noise: Floats,
    noise_starts: Indices,
    gaussian: bool,
    rate: float,
    momentum: float,
) -> None:
    """One CD-1 update from each batch. `weights` is (hidden + 1, visible + 1): its last row is the visible bias.

    The names are Hinton's: v0 is the data, h0 the hidden probabilities, and v1 and h1 the same for the reconstruction.
    """
    size = batches.shape[2]
    h0 = np.ones((len(weights), size), np.float32)
    h1 = np.ones_like(h0)
    states = np.ones_like(h0)
    v1 = np.ones_like(batches[0])
    positive = np.empty_like(weights)
    negative = np.empty_like(weights)
    step = np.float32(rate / size)
    for turn in range(len(order)):
        v0 = batches[order[turn]]
        np.dot(weights[:-1], v0, h0[:-1])
        sigmoid(h0[:-1])
        _sample(h0[:-1].ravel(), noise[noise_starts[turn] :], states.ravel())
        np.dot(weights.T, states, v1)
        if not gaussian:
            sigmoid(v1)
        v1[-1] = ONE
        np.dot(weights[:-1], v1, h1[:-1])
        sigmoid(h1[:-1])
        np.dot(h0, v0.T, positive)
        np.dot(h1, v1.T, negative)
        _climb(weights.ravel(), velocity.ravel(), positive.ravel(), negative.ravel(), step, np.float32(momentum))


@kernel
def _sample(probabilities: Floats, noise: Floats, states: Floats) -> None:
    for i in range(len(probabilities)):
        states[i] = np.float32(noise[i] < probabilities[i])


@kernel
def _climb(
    weights: Floats, velocity: Floats, positive: Floats, negative: Floats, step: np.float32, momentum: np.float32
) -> None:
    for i in range(len(weights)):
        velocity[i] = momentum * velocity[i] + step * (positive[i] - negative[i])
        weights[i] += velocity[i]


@kernel
def _softmax_error(sums: Floats, labels: Indices, importance: Floats, error: Floats) -> None:
    for example in range(len(labels)):
        top = sums[0, example]
        for unit in range(len(error)):
            top = max(top, sums[unit, example])
        total = ZERO
        for unit in range(len(error)):
            error[unit, example] = np.exp(max(sums[unit, example] - top, -SATURATED))
            total += error[unit, example]
        for unit in range(len(error)):
            error[unit, example] *= importance[example] / total
        error[labels[example], example] -= importance[example]


@kernel
def gradient(
    batch: Floats,
    labels: Indices,
    importance: Floats,
    layers: list[Floats],
    squashed: NDArray[np.bool_],
    outputs: list[Floats],
    errors: list[Floats],
    slopes: list[Floats],
) -> None:
    """Back-propagation. `slopes` gets the gradient of the batch's summed loss.

    With labels the loss is a softmax's cross-entropy. With none it is the reconstruction's: half the squared error of
    a linear output, or the cross-entropy of a sigmoid one. All three leave output minus target at the last layer.
    """
    last = len(layers) - 1
    for depth in range(last + 1):
        np.dot(layers[depth], outputs[depth - 1] if depth else batch, outputs[depth][:-1])
        if squashed[depth]:
            sigmoid(outputs[depth][:-1])
    if len(labels):
        _softmax_error(outputs[last], labels, importance, errors[last][:-1])
    else:
        np.subtract(outputs[last].ravel(), batch.ravel(), errors[last].ravel())
    for depth in range(last, -1, -1):
        above = errors[depth][:-1]
        np.dot(above, (outputs[depth - 1] if depth else batch).T, slopes[depth])
        if depth:
            np.dot(layers[depth].T, above, errors[depth - 1])
            if squashed[depth - 1]:
                _through_sigmoid(errors[depth - 1].ravel(), outputs[depth - 1].ravel())


@kernel
def _through_sigmoid(errors: Floats, outputs: Floats) -> None:
    for i in range(len(errors)):
        errors[i] *= outputs[i] * (ONE - outputs[i])


@kernel
def _split(flat: Floats, sizes: Indices) -> list[Floats]:
    layers = []
    start = 0
    for depth in range(len(sizes) - 1):
        end = start + sizes[depth + 1] * (sizes[depth] + 1)
        layers.append(flat[start:end].reshape(sizes[depth + 1], sizes[depth] + 1))
        start = end
    return layers


@kernel
def descend(
    batches: Floats,
    labels: Indices,
    importance: Floats,
    sizes: Indices,
    squashed: NDArray[np.bool_],
    state: Floats,
    penalty: Floats,
    steps_done: int,
    adam: bool,
    rate: float,
    momentum: float,
) -> None:
    """One update from each batch. The rows of `state` are all the weights, and the optimiser's two running means."""
    weights = state[0]
    mean = state[1]
    square = state[2]
    slope = np.empty_like(weights)
    layers = _split(weights, sizes)
    slopes = _split(slope, sizes)
    size = batches.shape[2]
    outputs = [np.ones((units + 1, size), np.float32) for units in sizes[1:]]
    errors = [np.zeros_like(output) for output in outputs]
    share = np.float32(1 / size)
    for b in range(len(batches)):
        gradient(batches[b], labels[b], importance[b], layers, squashed, outputs, errors, slopes)
        if adam:
            age = float(steps_done + b + 1)
            step = np.float32(rate * np.sqrt(1 - ADAM_SQUARE**age) / (1 - ADAM_MEAN**age))
            for i in range(len(weights)):
                g = slope[i] * share + penalty[i] * weights[i]
                mean[i] += np.float32(1 - ADAM_MEAN) * (g - mean[i])
                square[i] += np.float32(1 - ADAM_SQUARE) * (g * g + np.float32(ADAM_FLOOR**2) - square[i])
                weights[i] -= step * mean[i] / np.sqrt(square[i])
        else:
            for i in range(len(weights)):
                mean[i] = np.float32(momentum) * mean[i] + slope[i] * share + penalty[i] * weights[i]
                weights[i] -= np.float32(rate) * mean[i]
