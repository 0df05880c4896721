"""The two things that a site teaches: which strikes are harmless on one asset, and the network's weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bearingd.monitor.detectors.defects.families import FOREIGN_SLIP, UNIDENTIFIED
from bearingd.monitor.detectors.defects.harmless import strikes_hz
from bearingd.monitor.network import Harmless, shipped
from bearingd_training import general
from bearingd_training.dbn import Dbn, refit_classifier
from bearingd_training.export import export
from bearingd_training.general_cases import stretched
from bearingd_training.general_examples import Examples, examples_of, joined, simulated_examples
from bearingd_training.learn.backups import Sample, read_sample
from bearingd_training.learn.replay import Classifier, last_health
from bearingd_training.parallel import run_all

LOUDER = 2.0  # strikes at a harmless rate are a defect again once they are this many times the strongest that was seen
MOST_RATES = 4  # in one capture
CASES_A_LABEL = 40  # stretched from one bearing's captures, however many they are
REHEARSAL_BATCH = 50
TUNING = replace(general.FINE_TUNING, finetune_rate=0.0005, weight_decay=0.0)


def harmless_in(sample: Sample) -> list[Harmless]:
    """The strikes that a sound bearing's capture is blamed for. Each is set aside in turn, to hear the next."""
    signal = read_sample(sample)
    found: list[Harmless] = []
    while len(found) < MOST_RATES:
        health = last_health(signal, Classifier(shipped("classifier").path, tuple(found)))
        rate_hz = strikes_hz(health.strikes, health.evidence)
        if not (rate_hz and health.impact_g):
            break
        found.append(Harmless(round(rate_hz, 2), LOUDER * health.impact_g))
    return found


def merged(found: Iterable[Harmless]) -> tuple[Harmless, ...]:
    """One for each rate: the strongest."""
    kept: list[Harmless] = []
    for each in sorted(found, key=lambda each: each.most_g, reverse=True):
        if all(abs(each.rate_hz / other.rate_hz - 1) > FOREIGN_SLIP / 3 for other in kept):
            kept.append(each)
    return tuple(kept)


def tuned_networks(
    samples: Sequence[Sample], shares: Mapping[Path, Sequence[Sample]], machines: int, seed: int, scheduler: str | None
) -> None:
    """Writes to each path the shipped network, fine-tuned on that share of the samples and on simulated machines."""
    counts = {each: sum((x.bearing, x.label) == (each.bearing, each.label) for x in samples) for each in samples}
    work = [(each, -(-CASES_A_LABEL // counts[each]), (seed, place)) for place, each in enumerate(samples)]
    own = dict(zip(samples, run_all(_examples, work, scheduler, "Stretching captures"), strict=True))
    seeds = [(seed, 1, batch) for batch in range(-(-machines // REHEARSAL_BATCH))]
    batches = run_all(partial(simulated_examples, min(REHEARSAL_BATCH, machines)), seeds, scheduler, "Simulating")
    rehearsal = joined([examples for batch in batches for examples in batch])
    none = rehearsal.only(np.arange(0))
    sets = [joined([none, *(examples for each in share for examples in own[each])]) for share in shares.values()]
    networks = run_all(partial(_tuned, rehearsal=rehearsal, seed=seed), sets, scheduler, "Fine-tuning")
    for path, dbn in zip(shares, networks, strict=True):
        export(dbn, shipped("classifier").info, path, rehearsal.features[:100])


def _examples(work: tuple[Sample, int, tuple[int, ...]]) -> list[Examples]:
    """None where the truth of its lines is not known: a defect without its orders, or a neighbour's real strikes."""
    sample, count, seed = work
    case, asset = read_sample(sample)
    if not case.rpm or (case.parts and not case.orders):
        return []
    if not case.parts and last_health((case, asset), Classifier(shipped("classifier").path)).fault == UNIDENTIFIED:
        return []
    rng = np.random.default_rng(seed)
    return [examples for _ in range(count) for examples in examples_of(stretched(case, [], rng), rng)]


def load(path: Path) -> Dbn:
    """The classifier that `export` wrote."""
    arrays = {each.name: numpy_helper.to_array(each).copy() for each in onnx.load(path).graph.initializer}
    layers = [(arrays[f"weights{depth}"], arrays[f"bias{depth}"]) for depth in range(1, len(arrays) // 2)]
    return Dbn(arrays["offset"], arrays["scale"], layers, "softmax")


def _tuned(examples: Examples, rehearsal: Examples, seed: int) -> Dbn:
    """The simulated examples get classes drawn from the network's own answers. With their true ones it would go back
    to the simulator, and forget the real rigs that it was fitted on."""
    dbn = load(shipped("classifier").path)
    if not len(examples.classes):
        return dbn
    features, classes, weights = general.blurred(joined([rehearsal, examples]), dbn.scale, seed)
    is_rehearsed = np.resize(
        np.arange(len(rehearsal.classes) + len(examples.classes)) < len(rehearsal.classes), len(classes)
    )
    log_chances = np.log(dbn.forward(features[is_rehearsed]) + 1e-12)
    classes[is_rehearsed] = (log_chances + np.random.default_rng(seed).gumbel(size=log_chances.shape)).argmax(axis=1)
    weights[is_rehearsed] = 1
    return refit_classifier(dbn, features, classes, TUNING, seed, weights)
