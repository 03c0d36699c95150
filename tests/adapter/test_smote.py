"""The interpolation baseline."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.errors import SynthesizerInputError
from sdv.utils import load_synthesizer

from helpers import given, metadata_for, people, sample
from sdv_tabddpm import SMOTESynthesizer

pytestmark = pytest.mark.contract


def smote(frame, sdtypes=None, key=None, **options):
    synthesizer = SMOTESynthesizer(metadata_for(frame, sdtypes, key), **options)
    synthesizer.fit(given(synthesizer, frame))
    return synthesizer


def test_rows_lie_between_neighbours_of_one_class():
    real = pd.DataFrame({"x": [0.001, 1.001, 0.501, 3.501], "label": list("aabb")})
    rows = sample(smote(real, target_column="label", neighbors=1, margin=0.5), 2000)
    ends = rows.groupby("label")["x"].agg(["min", "max"]).to_numpy()
    assert ends == pytest.approx(np.array([[0.25, 0.75], [1.25, 2.75]]), abs=0.02)


def test_a_numeric_target_splits_at_its_median_and_is_interpolated():
    real = pd.DataFrame({"x": [0.01, 1.01, 0.02, 1.02], "y": [1.01, 2.01, 3.01, 4.01]})
    rows = sample(smote(real, target_column="y", neighbors=3), 500)
    assert not rows["y"].between(2.02, 3).any()
    assert rows["y"].nunique() > 100


def test_it_is_an_sdv_synthesizer(tmp_path):
    real, sdtypes = people(300)
    synthesizer = smote(real, sdtypes, "id", target_column="group")
    synthesizer.save(tmp_path / "smote.pkl")
    rows = sample(synthesizer, 300)
    assert rows.dtypes.equals(real.dtypes)
    assert rows["id"].is_unique
    assert set(rows["children"]) == set(real["children"])
    assert (rows["salary"].isna() != rows["employed"]).mean() > 0.97
    assert not rows["height"].equals(sample(synthesizer, 300)["height"])
    assert_frame_equal(sample(load_synthesizer(tmp_path / "smote.pkl"), 300), rows)
    with pytest.raises(SynthesizerInputError, match="'nothing'"):
        smote(real, sdtypes, "id", target_column="nothing")
