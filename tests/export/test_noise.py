"""Noise is shared out evenly among rows, and yet each row's is exactly what the model expects."""

import numpy as np
import pytest
from scipy import stats

from tabddpm_onnx.core.columns.layout import Known
from tabddpm_onnx.core.drawing.noise import fill

LAWS = {"normal": stats.norm, "uniform": stats.uniform}


def noise(kind, rows, width, *, role="fixed", known_code=-1):
    known = Known(np.full((rows, 1), np.nan, np.float32), np.full((rows, 1), known_code))
    return fill({"fill": kind, "role": role, "width": width}, known, np.random.default_rng(0))


def variance_left(values, law):
    """Of a column's mean rank, as a share of what independent draws have."""
    return law.cdf(values).mean(0).var() * 12 * len(values)


@pytest.mark.parametrize("rows", [1, 2, 7])
@pytest.mark.parametrize("kind", LAWS)
def test_every_row_has_the_right_distribution(kind, rows):
    for row in noise(kind, rows, 20_000):
        assert stats.kstest(row, LAWS[kind].cdf).pvalue > 0.001


@pytest.mark.parametrize("kind", LAWS)
def test_columns_are_even_and_unrelated(kind):
    values = noise(kind, 512, 400)
    assert variance_left(values, LAWS[kind]) < 0.16
    assert np.abs(np.corrcoef(values.T) - np.eye(400)).max() < 5.5 / 512**0.5


@pytest.mark.parametrize("how", [{"known_code": 0}, {"role": "fresh"}], ids=["completions", "a step's own noise"])
@pytest.mark.parametrize("kind", LAWS)
def test_other_noise_is_independent(kind, how):
    assert variance_left(noise(kind, 100, 2000, **how), LAWS[kind]) == pytest.approx(1, abs=0.1)
