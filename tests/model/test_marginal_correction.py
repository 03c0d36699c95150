"""A model that draws a number too high or too narrow still gives the real marginal."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from helpers import rng
from sdv_tabddpm.diffusion.rows import Rows
from sdv_tabddpm.model import calibration
from sdv_tabddpm.table.curves import tied_curve
from tabddpm_onnx.core.columns.layout import Field, Layout
from tabddpm_onnx.core.formats.records import read_layout, write_layout

REAL = rng().lognormal(size=20_000)
SHARES = [0.01, 0.1, 0.5, 0.9, 0.99]
CURVE = [part.tolist() for part in tied_curve(REAL)]
LAYOUT = Layout([Field("plain", False, [], *CURVE), Field("gappy", True, [], *CURVE)])


def biased_draw(known, device=None, random=None, **options):
    """Where `gappy` is null, its number is far off and must not count."""
    random = random or rng(1)
    numbers, codes = random.normal([0.3, -0.2], [0.8, 1.1], (len(known), 2)), random.integers(2, size=(len(known), 1))
    numbers[codes[:, 0] == 0, 1] = 4
    return numbers.astype(np.float32), codes


def quantiles_after(budget):
    network = SimpleNamespace(layout=LAYOUT, cost_of_a_row=4, draw_raw=biased_draw)
    rows = Rows(torch.zeros(1, 2), torch.zeros(1, 2), torch.zeros(1, 1))
    layout = calibration.calibrated(network, budget, None, 0, rows)
    drawn = read_layout(write_layout(layout)).decode(*biased_draw(layout.unknown(200_000)))
    return [np.nanquantile(drawn[name], SHARES) for name in ("plain", "gappy")]


def test_the_correction_restores_each_marginal():
    for found in quantiles_after(budget=4 * 100_000):
        assert found == pytest.approx(np.quantile(REAL, SHARES), rel=0.05)


def test_a_budget_too_small_for_a_steady_estimate_corrects_nothing():
    medians = [found[2] for found in quantiles_after(budget=4 * (calibration.MIN_ROWS - 1))]
    assert medians == pytest.approx(np.exp([0.3, -0.2]), rel=0.03)
