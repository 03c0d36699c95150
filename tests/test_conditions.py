"""Known cells, through the synthesizer and its export."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers import Fitted, fit, people, rng
from tabddpm_onnx.core.pipeline import Pipeline

NEW = people(500, seed=1)[0]


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that is drawn."""
    sizes, finish = [], Pipeline._finish
    monkeypatch.setattr(
        Pipeline, "_finish", lambda self, frame, *rest: sizes.append(len(frame)) or finish(self, frame, *rest)
    )
    return sizes


def test_a_known_float_and_category_on_every_row_in_one_batch(trained, side, batches):
    known = NEW[["height", "group"]]
    known = known[known["height"].between(trained.real["height"].min(), trained.real["height"].max())]
    trained.sample(side, 1)
    batches.clear()
    rows = trained.complete(side, known)
    assert batches == [len(known)]
    assert_frame_equal(rows[list(known)], known)
    assert (rows["weight"] - (rows["height"] - 100)).std() < 3.5  # 2 in the real rows, 17 if it were ignored


def test_a_class_of_one_in_a_thousand_needs_no_rejection(tmp_path, batches):
    is_rare = np.arange(10_000) < 10
    frame = pd.DataFrame({"class": np.where(is_rare, "rare", "common"), "size": rng().normal(20 * is_rare)})
    fitted = Fitted(frame, fit(frame, train_steps=1000, batch_size=512), tmp_path)
    for side in ("synthesizer", "export"):
        fitted.sample(side, 1)
        batches.clear()
        rows = fitted.complete(side, pd.DataFrame({"class": ["rare"] * 500}))
        assert batches == [500]
        assert (rows["size"] > 10).mean() > 0.7


def test_a_date_and_a_null_steer_the_other_columns(trained, side):
    late = trained.complete(side, pd.DataFrame({"born": ["2001-01-01"] * 100, "salary": np.nan}))
    assert (late["born"] == pd.Timestamp("2001-01-01")).all()
    assert late["height"].median() == pytest.approx(180, abs=2)
    assert late["employed"].mean() < 0.05


def test_a_number_between_levels_is_a_valid_condition(trained, side):
    assert 3 not in set(trained.real["children"])
    assert trained.complete(side, pd.DataFrame({"children": [3] * 5}))["children"].tolist() == [3] * 5


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"group": "z"}, "'group' has no category 'z'"),
        ({"height": 999.0}, "'height' cannot be 999.0"),
        ({"height": None}, "'height' cannot be null"),
        ({"height": "tall"}, "'height' holds a value"),
        ({"children": 1.5}, "'children' holds whole numbers"),
        ({"born": "1800-01-01"}, "'born' cannot be 1800"),
        ({"nothing": 1}, "'nothing'"),
    ],
)
def test_an_impossible_condition_names_column_and_value(trained, side, known, message):
    with pytest.raises(ValueError, match=message):
        trained.complete(side, pd.DataFrame([known]))


def test_impute_fills_every_null_and_touches_nothing_else(trained, side):
    whole = people(2000, seed=1)[0]
    holed = whole.mask(rng().random(whole.shape) < 0.25).set_axis([f"row {index // 2}" for index in range(2000)])
    holed.iloc[0, holed.columns.get_indexer(["height", "group"])] = [1e6 + 0.123456789, "unseen"]
    before = holed.copy()
    filled = trained.impute(side, holed)
    assert_frame_equal(holed, before)
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.mask(holed.isna()), holed)
    assert filled["id"].is_unique
    was_hidden = (holed["group"].isna() & holed["height"].notna()).to_numpy()
    assert (filled["group"][was_hidden].to_numpy() == whole["group"][was_hidden]).mean() > 0.9


def test_fixed_conditions_in_the_sampler(trained):
    rows = trained.sampler.sample(700, seed=1, conditions={"group": "c", "salary": None})
    assert (rows["group"] == "c").all()
    assert rows["salary"].isna().all()
    assert rows["height"].mean() == pytest.approx(180, abs=2)


def test_the_paper_recipe_is_told_its_label_and_rejects_on_the_rest(tmp_path, batches):
    frame = people()[0][["group", "height", "children", "employed"]]
    options = {"recipe": "paper", "target_column": "group", "timesteps": 20, "train_steps": 500, "learning_rate": 3e-3}
    fitted = Fitted(frame, fit(frame, **options), tmp_path)
    for side in ("synthesizer", "export"):
        rows = fitted.sample(side, 1000)
        assert (rows["group"] == "a").mean() == pytest.approx(0.5, abs=0.06)
        assert set(rows["children"]) == {0, 2, 4, 6}
        batches.clear()
        assert fitted.complete(side, pd.DataFrame({"group": ["c"] * 100}))["height"].median() == pytest.approx(
            180, abs=4
        )
        assert batches == [100]
        assert not fitted.complete(side, pd.DataFrame({"employed": [False] * 50}))["employed"].any()
        assert len(batches) > 2
        with pytest.raises(ValueError, match="recipe='default'"):
            fitted.impute(side, frame)
