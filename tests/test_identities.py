"""Totals add up, and copies stay copies, though nobody declared them."""

import numpy as np
import pandas as pd
import pytest

from helpers import Fitted, fit, rng
from tabddpm_onnx import Sampler


def test_sums_and_copies_are_exact_in_the_share_of_rows_that_had_them(tmp_path):
    random, count = rng(), 1500
    net, tax = random.lognormal(3, 0.5, count).round(2), random.lognormal(1, 0.5, count).round(2)
    tip = np.where(random.random(count) < 0.5, 0, random.lognormal(1, 0.5, count)).round(2)
    billed = random.normal(500, 50, count).round()
    paid = np.where(random.random(count) < 0.4, billed, random.normal(400, 50, count).round())
    frame = pd.DataFrame({"total": (net + tax + tip).round(2), "net": net, "tax": tax, "tip": tip, "billed": billed})
    frame["paid"] = np.where(random.random(count) < 0.1, np.nan, paid)
    fitted = Fitted(frame, fit(frame, train_steps=500), tmp_path)
    fitted.synthesizer.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    for rows in [*fitted.both(2000), Sampler(tmp_path / "fast.onnx").sample(2000, seed=0)]:
        assert np.isclose(rows["total"], rows["net"] + rows["tax"] + rows["tip"], atol=1e-6).mean() > 0.99
        assert (rows["paid"] == rows["billed"]).mean() == pytest.approx(0.36, abs=0.05)
        assert rows["paid"].isna().mean() == pytest.approx(0.1, abs=0.03)
    known = frame[["net", "tax", "tip"]].head(200)
    for side in ("synthesizer", "export"):
        assert np.isclose(fitted.complete(side, known)["total"], frame["total"].head(200)).mean() > 0.99


def test_chance_agreement_is_no_identity():
    frame = pd.DataFrame(np.where(rng().random((1000, 4)) < 0.5, 0, rng(1).geometric(0.02, (1000, 4))))
    assert not any(field.identity for field in fit(frame)._model.network.layout.fields)
