"""The paper's search, with Optuna."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from tabddpm_onnx.core.io.passwords import without_passwords

from ..adapter.versions import only_frame
from ..detect.entities import Person
from . import closeness, methods, spaces
from .coding import MIN_ROWS, fingerprint, hold_out
from .efficiency import Task
from .people import Population, entities_in, ranked

PAPER_TRIALS = 50
FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
WORST_SCORE = -1.0  # trials that copy are ranked below this


@dataclass(frozen=True)
class Tuned:
    settings: dict[str, Any]  # arguments for the method's constructor
    rows: int  # the size of sample that scored best
    score: float  # CatBoost's macro-F1 or R2 on the validation rows
    copying: float
    clones: float
    trials: int


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


@contextmanager
def _only_new_warnings(said: set[str]) -> Iterator[None]:
    """Every trial fits the same table. Python's own memory of warnings is wiped whenever a library sets a filter."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for each in caught:
        if str(each.message) not in said:
            said.add(str(each.message))
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _open_study(storage: str | os.PathLike[str] | None, name: str, job: str) -> optuna.Study:
    place: Any = None if storage is None else os.fspath(storage)
    if place and "://" not in place:
        if os.path.isfile(place):
            with open(place, "rb") as file:
                if not b'{"op_code"'.startswith(file.read(10)):  # Optuna would append to any file
                    raise ValueError(f"{place} is not a tuning storage. Choose another name.")
        # The usual lock is a symbolic link, which Windows allows only with a privilege.
        place = JournalStorage(
            JournalFileBackend(place, JournalFileOpenLock(place) if sys.platform == "win32" else None)
        )
    study = optuna.create_study(storage=place, study_name=name, direction="maximize", load_if_exists=True)
    if study.user_attrs.get("job", job) != job:
        shown = without_passwords(str(storage), [str(storage)])
        raise ValueError(f"{shown} holds a search on other rows, or with other options. Choose another name.")
    study.set_user_attr("job", job)
    return study


def _search(
    study: optuna.Study, objective: Callable[[optuna.Trial], float], trials: int | None, seconds: float | None
) -> int:
    """Run until the study, over all workers and runs, has `trials`; return how many it has."""

    def finished() -> int:
        return len(study.get_trials(deepcopy=False, states=FINISHED))

    if trials is None or finished() < trials:
        budget = [optuna.study.MaxTrialsCallback(trials, FINISHED)] if trials else []
        study.optimize(objective, timeout=seconds, callbacks=budget)
    if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
        raise RuntimeError("No trial finished with a score. Allow more trials or more time.")
    return finished()


def _split(real: Any, metadata: Any, validation: Any, person: Person) -> tuple[pd.DataFrame, Population]:
    """The rows to train on, and those with the rows to score on."""
    entities, train = entities_in(real, metadata, person), only_frame(real)
    if validation is None:
        train, validation = hold_out(train, entities.held_out_together(train))
    return train, Population(train, metadata, validation, entities)


def tune(
    real: pd.DataFrame,
    metadata: Any,
    *,
    target: Any,
    method: Literal["default", "paper", "smote", "tvae"] = "default",
    validation: pd.DataFrame | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    storage: str | os.PathLike[str] | None = None,
    samples: int = 5,
    max_fit_seconds: float | None = None,
    catboost_settings: dict[str, Any] | None = None,
    verbose: bool = False,
    person: Person = None,
) -> Tuned:
    """Find the settings whose rows train the best CatBoost for `target`, among those that do not copy.

    The search reads the real rows freely, so no `epsilon` of a later fit covers the settings that it finds.

    Args:
        validation: Rows to score on; those of a fifth of the people in `real` by default.
        trials: How many the storage should hold in the end. 50 if neither budget is given.
        seconds: Start no trial after this long.
        storage: A file or a database URL. A search resumes from it, and several workers may share it.
        samples: How many samples a trial's score is the mean of.
        max_fit_seconds: The length of each fit, for the two recipes.
        catboost_settings: Such as `tune_evaluator` finds.
        person: As for `evaluate`. Each fit is told it, but the settings that are found do not hold it.
    """
    if method not in spaces.SYNTHESIZERS:
        raise ValueError(f"`method` must be one of {', '.join(spaces.SYNTHESIZERS)}, not {method!r}.")
    for name, value in {"trials": trials, "seconds": seconds, "samples": samples}.items():
        if value is not None and not value > 0:
            raise ValueError(f"`{name}` must be above 0, not {value}.")
    if max_fit_seconds is not None and method not in ("default", "paper"):
        raise ValueError(f"`max_fit_seconds` is for the default and paper recipes, not for {method}.")
    train, people = _split(real, metadata, validation, person)
    coding, unseen = people.coding, people.needed_control()
    people.warn()
    task = Task(coding, target, unseen.coded, unseen.coded)
    told = {"person": person} if person is not None and method in ("default", "paper") else {}
    fixed = methods.base_settings(method, task.target)
    if max_fit_seconds is not None:
        fixed["max_fit_seconds"] = max_fit_seconds

    said: set[str] = set()

    @_only_new_warnings(said)
    def objective(trial: optuna.Trial) -> float:
        # The first trial is the untuned method, so that a search cannot end below it.
        settings = fixed | (spaces.SYNTHESIZERS[method](trial) if trial.number else {})
        size = 2.0 ** trial.suggest_int("log2_rows", -2, 3) if trial.number and method != "default" else 1
        try:
            synthesizer = methods.fitted(method, settings | told, train, metadata)
        except FloatingPointError as error:
            raise optuna.TrialPruned from error
        rows = max(MIN_ROWS, round(size * len(train)))
        drawn = [coding(methods.drawn(synthesizer, rows)) for _ in range(samples)]
        score = np.mean([task.score(each, "catboost", catboost_settings, seed) for seed, each in enumerate(drawn)])
        ranks = ranked(people.real, unseen, pd.concat(drawn), people.entities)
        (copying, clones), limits = ranks.copying_and_clones(), closeness.copy_limits(len(train), ranks.deviations())
        excess = max(copying / limits[0], clones / limits[1]) - 1
        result = {"settings": settings, "rows": rows, "score": float(score), "copying": copying, "clones": clones}
        trial.set_user_attr("result", result)
        copies = excess > 0
        if verbose:
            print(f"Trial {trial.number}: {task.metric} {score:.3f}{', but it copies' * copies}", flush=True)
        return WORST_SCORE - excess if copies else max(WORST_SCORE, float(score))

    job = repr((fingerprint(coding, unseen.given), task.target, fixed | told, samples, catboost_settings))
    with _quiet_optuna():
        study = _open_study(storage, method, job)
        finished = _search(study, objective, trials or (None if seconds else PAPER_TRIALS), seconds)
    best = Tuned(**study.best_trial.user_attrs["result"], trials=finished)
    if study.best_value < WORST_SCORE:
        message = f"Every trial copies training rows. These settings copy least, at {best.copying:.2f}."
        warnings.warn(message, stacklevel=2)
    return best


def tune_evaluator(
    real: pd.DataFrame,
    metadata: Any,
    *,
    target: Any,
    model: Literal["catboost", "mlp"] = "catboost",
    validation: pd.DataFrame | None = None,
    trials: int = PAPER_TRIALS,
    person: Person = None,
) -> dict[str, Any]:
    """The `settings` for `ml_efficiency` that do best on real rows. `person` is as for `evaluate`."""
    if model not in spaces.EVALUATORS or trials < 1:
        raise ValueError("`model` must be 'catboost' or 'mlp', and `trials` at least 1.")
    _, people = _split(real, metadata, validation, person)
    people.warn()
    coding, unseen = people.coding, people.control or people.test
    assert unseen
    task = Task(coding, target, unseen.coded, unseen.coded)

    def objective(trial: optuna.Trial) -> float:
        trial.set_user_attr("settings", settings := spaces.EVALUATORS[model](trial))
        return task.score(coding.real, model, settings, seed=0)

    with _quiet_optuna():
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        _search(study, objective, trials, None)
    return study.best_trial.user_attrs["settings"]
