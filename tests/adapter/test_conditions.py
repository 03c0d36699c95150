"""Known cells, through the synthesizer and its export."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from helpers import Fitted, fit, people, rng
from tabddpm_onnx.core.drawing.pipeline import Pipeline

NEW = people(500, seed=1)[0]


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that is drawn."""
    sizes, finish = [], Pipeline.finish
    monkeypatch.setattr(
        Pipeline, "finish", lambda self, frame, *rest: sizes.append(len(frame)) or finish(self, frame, *rest)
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


def test_a_choice_keeps_the_shares_that_go_with_the_other_conditions(trained, side):
    rows = trained.given(side, {"group": {"a", "c"}}, 1000)
    assert rows["group"].value_counts(normalize=True).to_dict() == pytest.approx({"a": 5 / 7, "c": 2 / 7}, abs=0.05)
    rows = trained.given(side, {"group": {"a", "c"}, "height": pd.Interval(170, np.inf)}, 300)
    assert (rows["group"] == "c").mean() > 0.9
    assert (rows["height"] > 170).all()
    assert trained.given(side, {"salary": {None, 22_000}}, 50)["salary"].fillna(22_000).eq(22_000).all()


@pytest.mark.parametrize(
    ("name", "interval", "distinct"),
    [
        ("height", pd.Interval(150.0, 150.3, "right"), 3),
        ("children", pd.Interval(2, 6, "left"), 2),
        ("weight", pd.Interval(60, 80, "both"), 100),
        ("born", pd.Interval(pd.Timestamp("1993-01-01"), pd.Timestamp("1993-03-01"), "both"), 4),
    ],
)
def test_a_range_is_filled_and_steers_the_row(trained, side, name, interval, distinct):
    rows = trained.given(side, {name: interval}, 3000)  # a few far rows decide the spread of fewer
    assert len(rows) == 3000
    assert all(value in interval for value in rows[name])
    assert rows[name][:300].nunique() >= distinct
    assert rows.dtypes.equals(trained.real.dtypes)
    assert (rows["weight"] - (rows["height"] - 100)).std() < 3.5  # 12 or more if the range were only written over


def test_each_row_can_have_a_range_or_a_value_of_its_own(trained, side):
    known = pd.DataFrame({"height": [pd.Interval(145, 150), 165.5, pd.Interval(178, 182)] * 20})
    heights = trained.complete(side, known)["height"]
    assert heights[::3].between(145, 150).all()
    assert (heights[1::3] == 165.5).all()
    assert heights[2::3].between(178, 182).all()


def test_rows_in_a_range_depend_on_the_seed_and_their_number_alone(trained):
    asked = {"seed": 2, "conditions": {"height": pd.Interval(150, 151)}}
    whole = trained.sampler.sample(700, **asked)
    assert_frame_equal(trained.sampler.sample(100, start=600, **asked), whole[600:].reset_index(drop=True))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"height": (150, 160)}, r"'height' cannot be \(150, 160\).*pd.Interval"),
        ({"group": ["a", "b"]}, r"'group' cannot be \['a', 'b'\].*a set"),
        ({"group": set()}, "'group' cannot be set"),
        ({"group": {"a", "z"}}, "'group' has no category 'z'"),
        ({"group": pd.Interval(0, 1)}, "'group' has no category in"),
        ({"height": pd.Interval(300, 400)}, "'height' cannot be in .*the real data runs from"),
        ({"children": pd.Interval(2.1, 2.9)}, "'children' cannot be in"),
        ({"height": pd.Interval(150.01, 150.09)}, "every row failed the condition on 'height'"),
    ],
)
def test_a_range_or_choice_that_cannot_be_met_is_named(trained, side, asked, message):
    with pytest.raises(ValueError, match=message):
        trained.given(side, asked, 200)
