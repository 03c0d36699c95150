"""ML efficiency: how well models trained on synthetic rows predict real ones."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import catboost
import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, linear_model, metrics, neural_network, preprocessing, tree
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from tabddpm_onnx.core.columns.layout import Positions

from ..detect.entities import Person
from .coding import Coding, hold_out
from .people import FEWEST_PEOPLE, Population, Side, entities_in

Model = Literal["catboost", "mlp", "simple"]
MAX_CLASSES = 100
UNTUNED_CATBOOST = {"iterations": 500, "learning_rate": 0.12, "early_stopping_rounds": 50, "one_hot_max_size": 64}


@dataclass(frozen=True)
class Efficiency:
    metric: Literal["macro-F1", "R2"]
    synthetic: float  # the mean over samples and seeds
    deviation: float  # the standard deviation over them
    real: float  # the same models, trained on the real rows


class Task:
    """Predicting one column of coded `test` rows. CatBoost stops early on `validation`, or on a fifth of its rows."""

    def __init__(self, coding: Coding, target: Any, test: pd.DataFrame, validation: pd.DataFrame | None = None):
        self.target, self.validation = coding.column(target), validation
        self.is_class = self.target in coding.categorical
        self.metric: Literal["macro-F1", "R2"] = "macro-F1" if self.is_class else "R2"
        self.categorical = [name for name in coding.categorical if name != self.target]
        self.features, self.truth = self._split(test)
        if len(self.truth) < 2:
            raise ValueError(f"The target {target!r} is null in the held-out rows.")
        if self.is_class and len(coding.levels[self.target]) > MAX_CLASSES:
            raise ValueError(f"The target {target!r} has over {MAX_CLASSES} classes. Choose another column.")

    def _split(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        rows = rows.dropna(subset=self.target)
        rows = rows.fillna(dict.fromkeys(self.categorical, -1)).astype(dict.fromkeys(self.categorical, int))
        return rows.drop(columns=self.target), rows[self.target]

    def score(
        self,
        rows: pd.DataFrame,
        model: Model,
        settings: Mapping[str, Any] | None,
        seed: int,
        groups: Positions | None = None,
    ) -> float:
        """Rows of one of the `groups` stay on one side of that fifth."""
        if model not in ("catboost", "mlp", "simple"):
            raise ValueError(f"`model` must be 'catboost', 'mlp' or 'simple', not {model!r}.")
        validation = self.validation
        if model == "catboost" and validation is None:
            rows, validation = hold_out(rows, None if groups is None or len(set(groups)) < FEWEST_PEOPLE else groups)
        features, answers = self._split(rows)
        if answers.nunique() < 2 or features.nunique().max() < 2:
            guesses = [np.full(len(self.truth), answers.mode().iloc[0] if len(answers) else 0.0)]
        elif model == "catboost":
            assert validation is not None
            guesses = [self._boost(features, answers, validation, settings or UNTUNED_CATBOOST, seed)]
        else:
            learners = self._simple(seed) if model == "simple" else [self._network(answers, settings or {}, seed)]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # the protocol caps the iterations
                guesses = [learner.fit(features, answers).predict(self.features) for learner in learners]
        if self.is_class:
            return float(np.mean([metrics.f1_score(self.truth, each, average="macro") for each in guesses]))
        return float(np.mean([metrics.r2_score(self.truth, each) for each in guesses]))

    def _boost(
        self, features: pd.DataFrame, answers: pd.Series, watched: pd.DataFrame, settings: Mapping[str, Any], seed: int
    ) -> np.ndarray:
        kind = catboost.CatBoostClassifier if self.is_class else catboost.CatBoostRegressor
        fixed = {"eval_metric": "TotalF1" if self.is_class else "RMSE", "verbose": False, "allow_writing_files": False}
        booster = kind(**{**fixed, **settings}, random_seed=seed, cat_features=self.categorical)
        if self.is_class:
            watched = watched[watched[self.target].isin(answers)]  # CatBoost refuses a class that it never saw
        booster.fit(features, answers, eval_set=self._split(watched) if watched[self.target].count() else None)
        return booster.predict(self.features).ravel()

    def _network(self, answers: pd.Series, settings: Mapping[str, Any], seed: int) -> Any:
        quantiles = preprocessing.QuantileTransformer(
            n_quantiles=min(1000, len(answers)), output_distribution="normal", random_state=seed
        )
        flags = preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=256, sparse_output=False)
        inputs = compose.make_column_transformer(
            (flags, self.categorical), remainder=make_pipeline(_filler(), quantiles)
        )
        # Early stopping splits by class, which needs two rows of each.
        can_stop = len(answers) >= 1000 and (not self.is_class or answers.value_counts().min() > 1)
        options = {"hidden_layer_sizes": (256, 256), "early_stopping": bool(can_stop), **settings}
        if self.is_class:
            return make_pipeline(inputs, neural_network.MLPClassifier(**options, random_state=seed))
        network = neural_network.MLPRegressor(**options, random_state=seed)
        scaled = compose.TransformedTargetRegressor(network, transformer=preprocessing.StandardScaler())
        return make_pipeline(inputs, scaled)

    def _simple(self, seed: int) -> list[Any]:
        if self.is_class:
            trees = tree.DecisionTreeClassifier, ensemble.RandomForestClassifier
            linear, network = linear_model.LogisticRegression, neural_network.MLPClassifier
        else:
            trees = tree.DecisionTreeRegressor, ensemble.RandomForestRegressor
            linear, network = linear_model.Ridge, neural_network.MLPRegressor
        learners = [*(kind(max_depth=28) for kind in trees), linear(max_iter=500), network(max_iter=100)]
        numbers = make_pipeline(_filler(), preprocessing.MinMaxScaler())
        inputs = compose.make_column_transformer(("passthrough", self.categorical), remainder=numbers)
        return [make_pipeline(inputs, learner.set_params(random_state=seed)) for learner in learners]


def _filler() -> Any:
    return impute.SimpleImputer(add_indicator=True, keep_empty_features=True)


def ml_efficiency(
    real: pd.DataFrame,
    synthetic: pd.DataFrame | Sequence[pd.DataFrame],
    metadata: Any,
    *,
    test: pd.DataFrame,
    target: Any,
    model: Model = "catboost",
    validation: pd.DataFrame | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: int = 1,
    person: Person = None,
) -> Efficiency:
    """Train on each synthetic sample and on `real`, with each of `seeds` seeds, and score on `test`.

    Args:
        model: "catboost" or "mlp", or "simple" for the mean of a tree, a forest, a linear model and a small MLP.
        validation: Real rows on which CatBoost stops early, as in the paper.
        settings: For CatBoost or the MLP, such as `tune_evaluator` finds.
        person: As for `evaluate`.
    """
    if seeds < 1:
        raise ValueError(f"`seeds` must be at least 1, not {seeds}.")
    people = Population(real, metadata, test, entities_in(real, metadata, person))
    people.warn()
    coding, unseen = people.coding, people.control or people.test
    assert unseen
    task = Task(coding, target, unseen.coded, None if validation is None else coding(validation, "validation"))

    def scores(samples: list[Side]) -> pd.Series:
        return pd.Series(
            [task.score(each.coded, model, settings, seed, each.together) for each in samples for seed in range(seeds)]
        )

    found = scores([people.side(rows) for rows in (synthetic if isinstance(synthetic, Sequence) else [synthetic])])
    return Efficiency(task.metric, float(found.mean()), float(found.std(ddof=0)), float(scores([people.real]).mean()))
