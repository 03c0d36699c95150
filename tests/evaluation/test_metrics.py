"""Each measure on a copy, a fresh real sample and independently shuffled columns, and against other libraries."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sdmetrics.column_pairs import ContingencySimilarity, CorrelationSimilarity
from sdmetrics.single_column import KSComplement, TVComplement

from helpers import linked, metadata_for, people, rng, shuffled
from sdv_tabddpm import evaluation
from sdv_tabddpm.measures.neighbours import nearest

REAL, TEST, FRESH = linked(1000, 0), linked(1000, 1), linked(1000, 2)
SHUFFLED, METADATA = shuffled(REAL), metadata_for(REAL)


def test_shape():
    assert evaluation.shape(REAL, REAL, METADATA) == evaluation.shape(REAL, SHUFFLED, METADATA) == 0
    assert 1 < evaluation.shape(REAL, FRESH, METADATA) < 6
    scores = [(TVComplement if name == "sign" else KSComplement).compute(REAL[name], FRESH[name]) for name in REAL]
    assert evaluation.shape(REAL, FRESH, METADATA) == pytest.approx(100 * (1 - np.mean(scores)))


def test_trend():
    assert evaluation.trend(REAL, REAL, METADATA) == 0
    assert evaluation.trend(REAL, FRESH, METADATA) < 6
    assert evaluation.trend(REAL, SHUFFLED, METADATA) > 33
    numbers = [rows[["size", "other"]] for rows in (REAL, SHUFFLED)]
    for sides, measure in [(numbers, CorrelationSimilarity), ([rows > 0 for rows in numbers], ContingencySimilarity)]:
        assert evaluation.trend(*sides, metadata_for(sides[0])) == pytest.approx(100 * (1 - measure.compute(*sides)))


def test_associations():
    rows = pd.DataFrame({"fine": list("abcd") * 5, "coarse": list("xxyy") * 5, "number": [0, 2, 2, 4] * 5, "same": 1})
    matrix = evaluation.associations(rows, metadata_for(rows))
    assert matrix.loc["coarse", "fine"] == pytest.approx(1)  # one bit of one
    assert matrix.loc["fine", "coarse"] == pytest.approx(0.5)  # one bit of two
    assert matrix.loc["number", "coarse"] == matrix.loc["coarse", "number"] == pytest.approx(0.5**0.5)
    assert not matrix["same"].any()
    real, fresh, broken = (evaluation.associations(rows, METADATA) for rows in (REAL, FRESH, SHUFFLED))
    assert real.loc["size", "other"] == pytest.approx(0.5**0.5, abs=0.04)
    assert (real - fresh).abs().max(axis=None) < 0.07
    assert np.abs(broken - np.eye(4)).max(axis=None) < 0.1


def test_detection():
    assert evaluation.detection(REAL[:400], REAL[:400], METADATA).auc < 0.3
    assert evaluation.detection(REAL[:400], FRESH[:400], METADATA).auc == pytest.approx(0.5, abs=0.06)
    assert evaluation.detection(REAL[:400], SHUFFLED[:400], METADATA).auc > 0.9
    giveaways = evaluation.detection(REAL[:400], FRESH[:400].assign(other=FRESH["other"] + 3), METADATA).giveaways
    assert next(iter(giveaways)) == "other"


def test_privacy():
    copy, fresh, broken = (evaluation.privacy(REAL, rows, METADATA, test=TEST) for rows in (REAL, FRESH, SHUFFLED))
    assert (copy.copying, copy.closest_record, copy.exact_matches, copy.membership) == (1, 0, 100, 1)
    assert copy.clones == pytest.approx(99, abs=0.2)
    for innocent in (fresh, broken):
        assert abs(innocent.copying) < 0.15
        assert abs(innocent.clones) < 2
        assert innocent.exact_matches == 0
        assert innocent.membership == pytest.approx(0.5, abs=0.04)
    assert fresh.closest_record == pytest.approx(fresh.held_out_closest_record, rel=0.1)
    assert broken.closest_record > 3 * fresh.closest_record
    tenth = evaluation.privacy(REAL, pd.concat([REAL[:100], FRESH[100:]]), METADATA, test=TEST)
    assert tenth.exact_matches == pytest.approx(10)
    assert tenth.clones == pytest.approx(10, abs=1.5)


def test_clones_are_no_false_alarm_where_categories_together_name_a_row():
    hours = pd.DataFrame(
        {"month": np.arange(2880) // 720, "day": np.arange(2880) // 24 % 30, "hour": np.arange(2880) % 24}
    )
    metadata = metadata_for(hours, dict.fromkeys(hours, "categorical"))
    log, fresh = (hours.assign(wind=rng(seed).random(2880)).sample(frac=1, random_state=seed) for seed in range(2))
    real, test = log[:2304], log[2304:]
    assert abs(evaluation.privacy(real, fresh, metadata, test=test).clones) < 2
    tenth = pd.concat([real[:288], fresh[288:]])
    assert evaluation.privacy(real, tenth, metadata, test=test).clones == pytest.approx(10, abs=2)
    assert abs(evaluation.privacy(test, fresh, metadata, test=real).clones) < 2  # more held out than fitted on


def test_privacy_says_what_it_cannot_know():
    figures = evaluation.privacy(REAL, FRESH, METADATA)
    assert (figures.copying, figures.clones, figures.membership) == (None, None, None)
    with pytest.raises(ValueError, match="not held out: 100%"):
        evaluation.privacy(REAL, REAL, METADATA, test=REAL[:200])


def test_the_distance_is_the_papers():
    real = pd.DataFrame({"number": [0, 10] * 5, "kind": ["a", "a"] * 4 + ["a", "b"]})
    rows = pd.DataFrame({"number": [3, 0] * 5, "kind": ["a", "b"] * 5})
    assert evaluation.closest_record_distances(real, rows, metadata_for(real))[:2] == pytest.approx([0.3, 1])


def test_tiles_find_the_true_neighbours_in_flat_memory():
    def search(references):
        rows = pd.DataFrame({"x": rng().random(references), "code": rng(1).integers(0, references // 10, references)})
        tracemalloc.start()
        found = nearest(rows[:300], rows, ["code"], 0.5, count=3)[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return rows, found, peak

    rows, found, peak = search(5_000)
    dense = np.hstack([rows[["x"]], pd.get_dummies(rows["code"]) / 2]).astype(float)
    assert found == pytest.approx(np.sort(cdist(dense[:300], dense))[:, :3])
    assert search(50_000)[2] < 1.2 * peak


@pytest.mark.parametrize("model", ["catboost", "mlp", "simple"])
@pytest.mark.parametrize(("target", "chance"), [("sign", 0.8), ("double", 0.15)])
def test_ml_efficiency(model, target, chance):
    settings = {"catboost": {"iterations": 60, "learning_rate": 0.2}, "mlp": {"hidden_layer_sizes": [64]}}.get(model)
    options = {"test": TEST, "target": target, "model": model, "settings": settings}
    copy, fresh, broken = (
        evaluation.ml_efficiency(REAL[:300], rows[:300], METADATA, **options) for rows in (REAL, FRESH, SHUFFLED)
    )
    assert copy.synthetic == copy.real > 0.85
    assert fresh.synthetic == pytest.approx(fresh.real, abs=0.05)
    assert broken.synthetic < chance


def test_ml_efficiency_averages_samples_and_survives_a_lost_class():
    options = {"test": TEST, "target": "sign", "validation": FRESH, "settings": {"iterations": 20}}
    lost = evaluation.ml_efficiency(REAL, REAL.assign(sign="plus"), METADATA, **options)
    share = TEST["sign"].eq("plus").mean()
    assert lost.synthetic == pytest.approx(share / (1 + share))
    both = evaluation.ml_efficiency(REAL, [REAL, REAL.assign(sign="plus")], METADATA, **options)
    assert both.synthetic == pytest.approx((lost.real + lost.synthetic) / 2)
    assert both.deviation == pytest.approx((lost.real - lost.synthetic) / 2)


def test_spelling_does_not_hide_a_copy():
    real, sdtypes = people(200)
    real = real.assign(note=["=1+1", "fine"] * 100, grade=[1, 2] * 100)
    metadata = metadata_for(real, sdtypes | {"grade": "categorical"}, "id")
    respelled = real.assign(
        id=-1,
        employed=real["employed"].map({True: "TRUE", False: "FALSE"}),
        born=real["born"].dt.strftime("%d/%m/%Y"),
        note=["'=1+1", "fine"] * 100,
        grade=["1.0", "2.0"] * 100,
    )
    assert evaluation.privacy(real, respelled.iloc[::-1, ::-1], metadata).exact_matches == 100


def test_a_nearly_empty_column_is_measured():
    real = REAL[:30].assign(rare=[1.0] + [np.nan] * 29)
    assert evaluation.detection(real, real.assign(size=9, rare=np.nan), metadata_for(real)).auc == 1


def test_bad_rows_are_named():
    with pytest.raises(ValueError, match="synthetic rows have no column 'sign'"):
        evaluation.shape(REAL, FRESH.drop(columns="sign"), METADATA)
    with pytest.raises(ValueError, match="Column 'size' of the synthetic rows"):
        evaluation.shape(REAL, FRESH.assign(size="big"), METADATA)
    with pytest.raises(ValueError, match="3 synthetic rows"):
        evaluation.shape(REAL, FRESH[:3], METADATA)
    with pytest.warns(UserWarning, match="'sign' has synthetic values that no real row has"):
        assert evaluation.shape(REAL, REAL.assign(sign="zero"), METADATA) == 25
