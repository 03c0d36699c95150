"""The attacks succeed on an overfitted model, and fail on rows that it never saw."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sdv import cag

from helpers import fit, given, metadata_for, rng, sample
from sdv_tabddpm import SMOTESynthesizer, evaluation
from sdv_tabddpm.adapter.field_values import field_values, plain_cells
from sdv_tabddpm.adapter.pipeline import SdvPipeline
from sdv_tabddpm.cli import main
from sdv_tabddpm.evaluation import attacks, model_attacks
from sdv_tabddpm.evaluation.verdict import withstands

pytestmark = pytest.mark.xdist_group("audit")


def patients(rows, seed):
    """Nothing in it can be learned but single rows."""
    frame = pd.DataFrame(rng(seed).normal(size=(rows, 5)).round(4), columns=list("abcde"))
    return frame.assign(illness=rng(seed + 100).choice(["flu", "gout", "none", "rash"], rows))


REAL, UNSEEN = patients(60, 0), patients(200, 1)


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(attacks, "RESAMPLES", 60)
    monkeypatch.setattr(model_attacks, "NOISES", 8)


@pytest.fixture(scope="module")
def overfitted():
    size = {"denoiser": "residual", "layers": [128, 128], "timesteps": 50}  # the paper's own network memorises slowly
    return fit(REAL, recipe="paper", target_column="illness", train_steps=1500, **size)


@pytest.fixture(scope="module")
def untrained():
    return fit(REAL, train_steps=2, find_rules=False)


def test_rates_are_those_of_two_normal_distributions():
    is_member = np.arange(20_000) < 10_000
    found = attacks.membership(rng().normal(size=20_000) + is_member, is_member)
    for name, expected in {"at_1": norm.sf(2.326 - 1), "at_10": norm.sf(1.282 - 1), "auc": norm.cdf(0.5**0.5)}.items():
        assert found[name]["value"] == pytest.approx(expected, abs=0.02)
        assert 0.005 < found[name]["high"] - found[name]["low"] < 0.06


def test_scores_that_all_tie_are_a_guess():
    found = attacks.membership(np.zeros(50), np.arange(50) < 20)
    assert [each["value"] for each in found.values()] == pytest.approx([0.01, 0.1, 0.5])


def test_the_command_finds_an_overfitted_model(overfitted, tmp_path, capsys):
    files = {name: str(tmp_path / name) for name in ("model.pkl", "real.csv", "test.csv", "audit.json")}
    overfitted.save(files["model.pkl"])
    REAL.to_csv(files["real.csv"], index=False)
    UNSEEN.to_csv(files["test.csv"], index=False)
    flags = ["--test", files["test.csv"], "--sensitive", "illness", "--json", files["audit.json"], "--fail-on-poor"]
    assert main(["audit", files["model.pkl"], files["real.csv"], *flags, "-q"]) == 3
    assert "An attack learns about single training rows." in capsys.readouterr().out
    found = json.loads((tmp_path / "audit.json").read_text())
    assert found["membership"]["loss"]["at_10"]["low"] > 0.7
    assert found["membership"]["many_rows"]["at_10"]["low"] > 0.7
    assert found["inference"]["illness"]["excess"]["low"] > 0.1


def test_the_same_model_tells_nothing_of_other_rows_and_says_that_they_are_others(overfitted):
    with pytest.warns(UserWarning, match="not exactly those that the model was fitted on"):
        found = evaluation.audit(overfitted, patients(60, 2), test=UNSEEN, sensitive="illness").figures
    assert all(each["at_10"]["low"] <= 0.1 for each in found["membership"].values())
    assert found["inference"]["illness"]["excess"]["low"] < 0


def test_lookup_finds_nothing_in_a_default_fit(untrained):
    assert evaluation.audit(untrained, REAL, test=UNSEEN).figures["membership"]["lookup"]["auc"]["value"] == 0.5


@pytest.mark.filterwarnings("ignore:Column 'illness' has synthetic values")
def test_a_student_is_told_from_clearly_other_rows(untrained):
    others = patients(60, 2).assign(illness=["flu"] * 55 + ["gout"] * 5)
    with pytest.warns(UserWarning, match="not exactly those that the model was fitted on"):
        evaluation.audit(untrained, others, test=UNSEEN)


@pytest.mark.slow
def test_the_speed_model_of_an_overfitted_one_is_found(overfitted, tmp_path):
    exported = copy.deepcopy(overfitted)
    exported.export_onnx(tmp_path / "speed.onnx", optimize="speed")
    assert evaluation.audit(exported, REAL, test=UNSEEN).figures["membership"]["speed"]["at_10"]["low"] > 0.5


def test_lookup_finds_a_file_that_lists_real_values():
    real, unseen = (pd.DataFrame({"a": np.arange(120) % 30 * 2 + odd, "b": "same"}) for odd in (0, 1))
    found = evaluation.audit(fit(real, recipe="paper", timesteps=5), real, test=unseen).figures["membership"]
    assert found["lookup"]["at_10"]["low"] > 0.7


def test_the_exports_contents_betray_a_row_with_a_category_of_its_own():
    real, unseen = (
        rows.assign(illness=[f"{mark}{row}" for row in rows.index]) for mark, rows in enumerate([REAL, UNSEEN])
    )
    with pytest.warns(UserWarning, match="illness"):
        synthesizer = fit(real, find_rules=False, min_count=1)
    assert evaluation.audit(synthesizer, real, test=unseen).figures["membership"]["contents"]["at_1"]["value"] == 1


def test_rows_alone_betray_smote():
    smote = SMOTESynthesizer(metadata_for(REAL), neighbors=1)
    smote.fit(given(smote, REAL))
    found = evaluation.audit(smote, REAL, test=UNSEEN).figures
    assert list(found["membership"]) == ["many_rows", "rows"]
    assert found["membership"]["many_rows"]["at_10"]["low"] > 0.4
    assert withstands(found).grade == "poor"


def test_an_audit_leaves_the_synthesizers_next_rows_alone(untrained):
    untrained.reset_sampling()
    expected = sample(untrained, 5)
    untrained.reset_sampling()
    assert withstands(evaluation.audit(untrained, REAL, test=UNSEEN).figures).findings[0].grade != "poor"
    assert sample(untrained, 5).equals(expected)


def test_constraints_dates_nulls_and_made_up_columns_reach_the_network():
    def table(rows, seed):
        frame = patients(rows, seed)
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng(seed).integers(900, size=rows), "D")
        email = pd.Series([f"{seed}.{row}@example.org" for row in range(rows)]).mask(frame["a"] > 1)
        return frame.assign(b=frame["a"] + frame["b"].abs(), c=frame["c"].mask(frame["d"] > 1), day=day, email=email)

    real = table(120, 0)
    synthesizer = fit(real, {"email": "email"}, constraints=[cag.Inequality("a", "b")])
    pipeline = SdvPipeline(synthesizer)
    values = field_values(pipeline, plain_cells(pipeline, real), {})
    assert list(values.columns[values.isna().all()]) == ["a#b.nan_component"]
    assert values["c"].isna().equals(real["c"].isna())
    assert np.allclose(np.exp(values["a#b"]) - 1, real["b"] - real["a"])
    assert len(evaluation.audit(synthesizer, real, test=table(60, 1), sensitive=["c", "day"]).figures["inference"]) == 2


def test_the_report_has_a_section_of_attacks(untrained, tmp_path):
    report = evaluation.evaluate(
        REAL, REAL, metadata_for(REAL), test=UNSEEN, synthesizer=untrained, sensitive="illness"
    )
    report.save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(
        words in page for words in ("Withstands attacks? Poor", "Membership from the loss", "Guessing &#39;illn")
    )
    assert "Do not share the rows as anonymous" in report.verdict


def test_synthesize_adds_the_attacks_to_its_report(tmp_path):
    UNSEEN.to_csv(tmp_path / "real.csv", index=False)
    files = [str(tmp_path / "real.csv"), "-o", str(tmp_path / "rows.csv"), "--report", str(tmp_path / "report.html")]
    assert main(["synthesize", *files, "--audit", "--train-steps", "2", "--layers", "8", "--no-find-rules", "-q"]) == 0
    assert "Membership from the loss" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("rate", "low", "value", "high", "fitted", "grade"),
    [
        ("at_10", 0.08, 0.12, 0.16, 2_000, "good"),
        ("at_10", 0.02, 0.2, 0.4, 2_000, "unknown"),
        ("at_10", 0.14, 0.2, 0.3, 2_000, "fair"),
        ("at_10", 0.26, 0.4, 0.5, 2_000, "poor"),
        ("at_10", 0.31, 0.4, 0.5, 600, "fair"),
        ("at_10", 0.33, 0.4, 0.5, 100, "poor"),
        ("at_1", 0.015, 0.03, 0.04, 2_000, "fair"),
        ("at_1", 0.055, 0.08, 0.1, 2_000, "poor"),
        ("at_1", 0.055, 0.08, 0.1, 600, "fair"),
    ],
)
def test_a_grade_follows_the_interval(rate, low, value, high, fitted, grade):
    found = {"at_10": {"low": 0.08, "value": 0.1, "high": 0.12}, "at_1": {"low": 0, "value": 0.01, "high": 0.02}}
    found[rate] = {"low": low, "value": value, "high": high}
    suspects = {"members": 1_500, "others": 1_500, "fitted": fitted, "unit": "rows"}
    assert withstands({"suspects": suspects, "membership": {"loss": found}, "inference": {}}).grade == grade


def test_luck_among_few_suspects_is_no_leak():
    is_member, suspects = np.arange(24) < 12, {"members": 12, "others": 12, "fitted": 48, "unit": "people"}

    def grade(scores):
        found = {"loss": attacks.membership(scores, is_member)}
        return withstands({"suspects": suspects, "membership": found, "inference": {}}).grade

    assert grade(np.where(np.arange(24) < 4, 100, np.arange(24))) == "unknown"
    assert grade(-np.arange(24)) == "poor"


@pytest.mark.parametrize(
    ("real", "options", "message"),
    [
        (REAL, {"test": REAL}, "not held out"),
        (REAL, {"test": UNSEEN, "sensitive": "age"}, "sensitive column 'age' is not among"),
        (REAL[:30], {"test": UNSEEN}, "at least 40 real rows, not 30"),
        (REAL, {"test": UNSEEN.drop(columns="a")}, "held-out rows have no column 'a'"),
    ],
)
def test_what_cannot_be_audited_is_refused(untrained, real, options, message):
    with pytest.raises(ValueError, match=message):
        evaluation.audit(untrained, real, **options)


def test_attacks_in_a_report_need_a_control():
    with pytest.raises(ValueError, match="need held-out rows"):
        evaluation.evaluate(REAL, UNSEEN, metadata_for(REAL), sensitive="illness")
