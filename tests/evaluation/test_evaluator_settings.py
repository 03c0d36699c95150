"""The settings that `tune_evaluator` finds reach the models that score."""

import catboost
import pytest
from sklearn.neural_network import MLPClassifier

from helpers import linked, metadata_for
from sdv_tabddpm.evaluation import ml_efficiency, spaces, tune, tune_evaluator

REAL, TEST = linked(120, 0), linked(60, 1)
METADATA = metadata_for(REAL)


def settings_of_fits(kind, monkeypatch):
    fits, fit = [], kind.fit
    monkeypatch.setattr(
        kind, "fit", lambda self, *data, **more: fits.append(self.get_params()) or fit(self, *data, **more)
    )
    return fits


@pytest.mark.parametrize(
    ("model", "kind", "quick"),
    [("catboost", catboost.CatBoostClassifier, {"iterations": 3}), ("mlp", MLPClassifier, {"max_iter": 2})],
)
def test_tuned_settings_train_on_both_real_and_synthetic_rows(model, kind, quick, monkeypatch):
    space, fits = spaces.EVALUATORS[model], settings_of_fits(kind, monkeypatch)
    monkeypatch.setitem(spaces.EVALUATORS, model, lambda trial: space(trial) | quick)
    settings = tune_evaluator(REAL, METADATA, target="sign", model=model, trials=2)
    assert sorted(settings.items() <= tried.items() for tried in fits) == [False, True]
    fits.clear()
    ml_efficiency(REAL, linked(120, 2), METADATA, test=TEST, target="sign", model=model, settings=settings)
    assert [settings.items() <= used.items() for used in fits] == [True, True]


def test_a_search_scores_with_the_settings_that_it_is_given(monkeypatch):
    settings, fits = {"iterations": 3, "depth": 2}, settings_of_fits(catboost.CatBoostClassifier, monkeypatch)
    tune(REAL, METADATA, target="sign", method="smote", trials=1, samples=2, catboost_settings=settings)
    assert [settings.items() <= used.items() for used in fits] == [True, True]
