"""Samples reach each number's minimum and maximum, unless that would multiply an outlier."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from helpers import fit, rng, sample
from sdv_tabddpm.model.calibration import firm_ends
from sdv_tabddpm.table.fields import tied_curve
from tabddpm_onnx import Sampler
from tabddpm_onnx.core.layout import Field


def rows_at_ends(values):
    scores, quantiles = tied_curve(values)
    low, high = firm_ends(Field("x", False, [], scores.tolist(), quantiles.tolist()), len(values))
    return ndtr([low, -high]) * len(values)


@pytest.mark.parametrize(("rows", "expected"), [(1000, 0.5), (8000, 3.5), (100_000, 6.5)])
def test_an_end_stands_for_a_few_rows_and_a_small_share(rows, expected):
    assert rows_at_ends(rng().normal(size=rows)) == pytest.approx([expected, expected])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_outlier_keeps_its_own_share(sign):
    values = sign * np.append(rng().normal(size=20_000), 60)
    assert rows_at_ends(values)[::sign] == pytest.approx([6.5, 0.5])


@pytest.mark.parametrize("side", ["synthesizer", "fidelity", "speed"])
def test_samples_reach_the_ends_without_multiplying_an_outlier(side, tmp_path):
    real = pd.DataFrame(rng().normal(size=(20_000, 2)).round(6), columns=["plain", "spiked"])
    real.loc[0, "spiked"] = 60
    synthesizer, tables = fit(real), 20
    if side == "synthesizer":
        rows = sample(synthesizer, tables * len(real))
    else:
        synthesizer.export_onnx(tmp_path / "model.onnx", optimize=side)
        rows = Sampler(tmp_path / "model.onnx", threads=1).sample(tables * len(real), seed=0)
    for end in real["plain"].agg(["min", "max"]):
        assert 3 < (rows["plain"] == end).sum() / tables < 12
    assert (rows["spiked"] == 60).sum() / tables < 1.5
