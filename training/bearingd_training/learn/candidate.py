"""Fits a candidate, and replays it beside the model in use on what it was not fitted on."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bearingd.errors import UserError
from bearingd.messages import DEFECTS
from bearingd.monitor.detectors.defects.features import FEATURES
from bearingd.monitor.network import Harmless, Network, load_models, shipped
from bearingd.recordings import ReadOptions, open_recording
from bearingd.samples import Floats
from bearingd_training import health
from bearingd_training.export import export
from bearingd_training.learn import comparison as groups
from bearingd_training.learn.backups import Sample, Site, read_sample
from bearingd_training.learn.comparison import Comparison, Result
from bearingd_training.learn.fitting import harmless_in, load, merged, tuned_networks
from bearingd_training.learn.replay import (
    Answer,
    Classifier,
    Signal,
    answers,
    life_answers,
    simulated_signal,
    with_defect,
)
from bearingd_training.parallel import run_all

MOST_FOLDS = 5
REHEARSED = 3  # simulated machines that are fitted on, for each that is replayed
MACHINES_A_LIFE = 20

Place = tuple[str, str]  # a gateway, and one of its assets
Lessons = Mapping[Sample, Sequence[Harmless]]  # of each capture that was falsely blamed


class Options(NamedTuple):
    machines: int
    seed: int
    epochs: int | None
    scheduler: str | None


class Candidate(NamedTuple):
    comparison: Comparison
    harmless: dict[Place, tuple[Harmless, ...]]
    is_tuned: bool  # whether its network was fine-tuned, or is the one in use
    tuned: Comparison | None  # how the fine-tuned one did, if there were two assets to judge it by
    health_problem: str | None  # why the health network in use is kept, if it is


class Trial(NamedTuple):
    group: str  # empty for a simulated machine, whose truth decides
    bearing: str
    case: str
    make: Callable[[], Signal]
    in_use: Classifier
    harmless: tuple[Harmless, ...] = ()  # that the candidate may know
    left_out: Place | None = None


def fit(site: Site, folder: Path, options: Options) -> Candidate:
    """Writes its networks into `folder`. The fine-tuned classifier is taken only if it wins on assets left out."""
    samples = site.samples
    cleared = [each for each in samples if each.found_nothing]
    blamed = zip(cleared, run_all(harmless_in, cleared, options.scheduler, "Finding false warnings"), strict=True)
    lessons = {sample: found for sample, found in blamed if found}
    places = sorted({each.place for each in samples})
    networks = _fit_networks(samples, places, folder, options) if len(places) > 1 else {}

    usual = Counter(each.model for each in samples).most_common(1)[0][0]
    kept = load_models(usual).general
    trials = [*_site_trials(samples, lessons), *_simulated_trials(kept, options)]
    work = []
    for trial in trials:
        paths = [kept.path, networks.get(trial.left_out, kept.path)]
        work.append((trial.make, [trial.in_use, *(Classifier(path, trial.harmless) for path in paths)]))
    said = run_all(answers, work, options.scheduler, "Replaying")
    lives, health_problem = _fit_health(site.captures, usual, folder, options)
    untuned, tuned = (
        Comparison([*(_result(trial, each[0], each[column]) for trial, each in zip(trials, said, strict=True)), *lives])
        for column in (1, 2)
    )

    is_tuned = bool(networks) and tuned.gains_on_other_assets() and not tuned.worse()
    harmless = {place: _taught(lessons, [each for each in lessons if each.place == place]) for place in places}
    harmless = {place: found for place, found in harmless.items() if found}
    _write(Network(networks[None]) if is_tuned else kept, harmless, samples, folder)
    return Candidate(tuned if is_tuned else untuned, harmless, is_tuned, tuned if networks else None, health_problem)


def _windows(captures: Sequence[Path]) -> Iterator[tuple[Floats, float]]:
    for path in captures:
        recording = open_recording(path, ReadOptions())
        yield from ((each.window.samples, recording.rate_hz) for each in recording.windows() if each.window)


def _fit_networks(
    samples: Sequence[Sample], places: Sequence[Place], folder: Path, options: Options
) -> dict[Place | None, Path]:
    """For each asset a network that never saw it, and under None one that saw them all."""
    paths = {place: folder / f"fold-{n % MOST_FOLDS}/classifier.onnx" for n, place in enumerate(places)}
    whole = folder / "whole/classifier.onnx"
    shares = {path: [each for each in samples if paths[each.place] != path] for path in (*paths.values(), whole)}
    tuned_networks(samples, shares, REHEARSED * options.machines, options.seed, options.scheduler)
    return {place: paths[place] if place else whole for place in (None, *places)}


def _site_trials(samples: Sequence[Sample], lessons: Lessons) -> Iterator[Trial]:
    """A lesson holds only on its own asset, so a bearing's false warnings are halved in time: each half teaches for
    the other. What the model in use was fitted on cannot be left out of it, so there neither has anything left out."""
    models = {folder: load_models(folder) for folder in {each.model for each in samples}}
    for sample in samples:
        own = models[sample.model].for_asset(*sample.place)
        is_known = sample.bearing in own.classifier.info.bearings
        alike = [each for each in lessons if each.bearing == sample.bearing]
        halves = alike[: len(alike) // 2], alike[len(alike) // 2 :]
        withheld = [] if is_known else next((half for half in halves if sample in half), alike)
        harmless = _taught(lessons, [each for each in lessons if each.place == sample.place and each not in withheld])
        group = groups.TAUGHT if sample in lessons else ""
        trial = Trial(
            group=groups.KNOWN if is_known else group,
            bearing=sample.bearing,
            case=sample.path.name,
            make=partial(read_sample, sample),
            in_use=Classifier(own.classifier.path, own.harmless),
            harmless=harmless,
            left_out=None if is_known else sample.place,
        )
        yield trial
        if alike and sample == alike[-1]:
            harmless = _taught(lessons, [each for each in lessons if each.place == sample.place])
            for part in DEFECTS[:3]:
                yield trial._replace(group=groups.ADDED, make=partial(with_defect, sample, part), harmless=harmless)


def _simulated_trials(in_use: Network, options: Options) -> Iterator[Trial]:
    for number in range(options.machines):
        make = partial(simulated_signal, (options.seed, 2, 0, number))
        yield Trial("", f"machine {number}", "", make, Classifier(in_use.path))


def _result(trial: Trial, in_use: Answer, candidate: Answer) -> Result:
    sound, damaged = (
        (groups.LEFT_OUT_SOUND, groups.LEFT_OUT_DAMAGED)
        if trial.left_out
        else (groups.SIMULATED_SOUND, groups.SIMULATED_DAMAGED)
    )
    group = trial.group or (sound if in_use.truth == "normal" else damaged)
    return Result(group, trial.bearing, trial.case, in_use, candidate)


def _fit_health(
    captures: Sequence[Path], in_use: Path | None, folder: Path, options: Options
) -> tuple[list[Result], str | None]:
    """Gives the simulated lives, or else why the network in use is kept. The classifier's gain does not wait for it."""
    try:
        health.fit(_windows(captures), f"{len(captures)} captures", folder, options.seed, options.epochs)
    except UserError as error:
        problem = str(error)
    else:
        work = [((options.seed, 3, n), [in_use, folder]) for n in range(-(-options.machines // MACHINES_A_LIFE))]
        said = run_all(life_answers, work, options.scheduler, "Replaying lives")
        lives = [Result(groups.LIVES, f"life {number}", "", *each) for number, each in enumerate(said)]
        if all(each.change >= 0 for each in lives):
            return lives, None
        problem = "the new one raised the alarm later in a simulated life"
    for path in list(folder.glob("health.*")):
        path.unlink()
    for path in in_use.glob("health.onnx") if in_use else ():
        shutil.copy(path, folder)
    return [], problem


def _taught(lessons: Lessons, samples: Sequence[Sample]) -> tuple[Harmless, ...]:
    return merged(found for sample in samples for found in lessons[sample])


def _write(
    network: Network, harmless: Mapping[Place, tuple[Harmless, ...]], samples: Sequence[Sample], folder: Path
) -> None:
    by_gateway: dict[str, dict[str, tuple[Harmless, ...]]] = {}
    for (gateway, asset), found in harmless.items():
        by_gateway.setdefault(gateway, {})[asset] = found
    info = replace(
        network.info,
        harmless=by_gateway,
        bearings=tuple(sorted({each.bearing for each in samples})),
        is_tuned=network is not shipped("classifier"),
    )
    dbn = load(network.path)
    probe = dbn.offset + np.random.default_rng(0).standard_normal((100, FEATURES), np.float32) / dbn.scale
    export(dbn, info, folder / "classifier.onnx", probe)
