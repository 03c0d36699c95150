"""Whole people are held out, and the report sees whether they fall apart or are given away."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import fit, metadata_for, rng, sample
from sdv_tabddpm import evaluation
from sdv_tabddpm.cli import main
from sdv_tabddpm.evaluation import attacks, methods
from sdv_tabddpm.evaluation.verdict import judge
from sdv_tabddpm.measures import fidelity


def accounts(count, seed):
    """Six entries for each person, with a running balance."""
    random = rng(seed)
    people = pd.DataFrame({
        "customer_id": [f"C{each}" for each in 10**6 * (seed + 1) + random.choice(10**6, count, replace=False)],
        "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(random.integers(18_000, size=count), "D"),
        "salary": random.integers(20_000, 90_000, count),
    })  # fmt: skip
    rows = people.loc[people.index.repeat(6)].reset_index(drop=True)
    rows["amount"] = random.integers(-50_000, 90_000, len(rows)) / 100
    return rows.assign(balance=rows.groupby("customer_id")["amount"].cumsum().round(2))


def readings(rows, seed):
    level = pd.Series(rng(seed).normal(size=rows)).ewm(alpha=0.2).mean()
    return pd.DataFrame({"at": pd.date_range("2024-01-01", periods=rows, freq="h"), "level": level.round(4)})


REAL, FRESH, UNSEEN = accounts(60, 0), accounts(60, 1), accounts(20, 2)
METADATA = metadata_for(REAL, {"customer_id": {"sdtype": "id", "regex_format": "C[0-9]{7}"}})


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(attacks, "RESAMPLES", 20)
    monkeypatch.setitem(fidelity.detect.__kwdefaults__, "trees", 15)


def grades(report):
    sections = judge(report.figures)
    return {each.question: each.grade for each in sections} | {
        each.name: each.grade for section in sections for each in section.findings
    }


def test_other_people_of_the_same_kind_are_not_poor():
    report = evaluation.evaluate(REAL, FRESH, METADATA, test=UNSEEN, target="amount")
    assert not report.is_poor
    assert [grades(report)[each] for each in ("Detection", "Whole?", "Not copies?")] == ["good"] * 3
    assert report.figures["people"] == {"real": 60, "synthetic": 60, "held_out": 20}
    assert not any("follows from" in each["rule"] for each in report.figures["rules"])


def test_twins_do_not_mislead_the_detector():
    by_person, by_row = (evaluation.detection(REAL, FRESH, METADATA, person=each).auc for each in (None, False))
    assert by_person < 0.65 < 0.8 < by_row


@pytest.mark.parametrize(
    ("spoiled", "poor"),
    [
        ({"customer_id": [f"C{7 * each}" for each in range(360)]}, ["number", "sizes", "agreement"]),
        ({"salary": rng().permutation(FRESH["salary"])}, ["agreement"]),
        ({"balance": FRESH["balance"] + rng().integers(20, 90, 360)}, ["steps of balance"]),
    ],
)
def test_people_who_fell_apart_are_poor(spoiled, poor):
    report = evaluation.evaluate(REAL, FRESH.assign(**spoiled), METADATA)
    assert {grades(report)[f"customer_id: {each}"] for each in poor} == {"poor"}
    assert grades(report)["customer_id: number"] == ("poor" if "number" in poor else "good")
    report.save_html("page.html")
    assert "Whole? Poor" in Path("page.html").read_text()
    assert "follow these rows by 'customer_id'" in report.verdict


def test_a_copy_without_the_key_is_not_said_to_fall_apart():
    assert grades(evaluation.evaluate(REAL, FRESH.drop(columns="customer_id"), METADATA))["Whole?"] == "unknown"


@pytest.mark.parametrize("dropped", [[], ["customer_id"]])
def test_real_people_with_new_rows_are_poor_also_without_their_id(dropped):
    fake = FRESH.assign(born=REAL["born"], salary=REAL["salary"])
    real, fake, test = (each.drop(columns=dropped) for each in (REAL, fake, UNSEEN))
    report = evaluation.evaluate(real, fake, metadata_for(real, {"customer_id": "id"}), test=test)
    assert report.figures["lone_values"]["born + salary"]["excess"] == pytest.approx(100)
    assert grades(report)["Lone values"] == "poor"
    assert "Real values come back in 'born', 'salary' and 'born + salary'" in report.verdict


def test_a_combination_comes_back_in_a_table_of_single_rows():
    real, fresh, test = (accounts(150, seed)[::6].drop(columns="customer_id") for seed in range(3))
    fake = pd.concat([fresh[:50].assign(born=real["born"], salary=real["salary"]), fresh[50:]])
    assert (
        "Real values come back in 'born + salary':"
        in evaluation.evaluate(real, fake, metadata_for(real), test=test).verdict
    )


def test_held_out_rows_of_fitted_people_are_left_out_with_a_word():
    again = REAL.assign(amount=FRESH["amount"], balance=FRESH["balance"])[:60]
    with pytest.warns(UserWarning, match="60 of the 180 held-out rows are of people who are in the real rows too"):
        mixed = evaluation.privacy(REAL, FRESH, METADATA, test=pd.concat([again, UNSEEN]))
    assert mixed == evaluation.privacy(REAL, FRESH, METADATA, test=UNSEEN)
    with pytest.warns(UserWarning, match="cannot show copying"):
        report = evaluation.evaluate(REAL, FRESH, METADATA, test=again)
    assert report.figures["copying"] is None
    assert "Hold out whole people" in report.verdict
    with pytest.raises(ValueError, match="Hold out whole people"):
        evaluation.evaluate(REAL, FRESH, METADATA, test=again, sensitive="salary")


@pytest.mark.filterwarnings("error:Column 'town'")
@pytest.mark.parametrize("instead", ["Made up", "Leeds"])
def test_labels_of_few_people_are_not_missed_or_shown(instead):
    towns = np.repeat([*(f"Hamlet {each}" for each in range(24)), *["Leeds", "York"] * 18], 6)
    made = np.repeat([*[instead, instead.replace("Leeds", "York")] * 12, *["Leeds", "York"] * 18], 6)
    real = REAL.assign(town=towns)
    report = evaluation.evaluate(real, FRESH.assign(town=made), metadata_for(real, {"customer_id": "id"}))
    assert report.figures["column_errors"]["town"] < 6
    report.save_html("page.html")
    assert [each in Path("page.html").read_text() for each in ("Leeds", "Hamlet")] == [True, False]


@pytest.mark.parametrize(
    ("fake", "poor"),
    [
        (readings(400, 1), []),
        (readings(400, 1).sample(400, replace=True, random_state=0).sort_values("at"), ["at: steps in time"]),
        (readings(400, 1).assign(level=rng().permutation(readings(400, 1)["level"])), ["at: likeness in level"]),
    ],
)
def test_a_series_must_stay_one(fake, poor):
    whole = readings(400, 0)
    is_held = whole.index // 10 % 10 == 3
    report = evaluation.evaluate(whole[~is_held], fake, metadata_for(whole), test=whole[is_held])
    assert [name for name, grade in grades(report).items() if grade == "poor"] == ["Whole?"] * bool(poor) + poor


def test_single_rows_held_out_of_a_series_get_a_word():
    whole = readings(400, 0)
    with pytest.warns(UserWarning, match="hold out blocks of time"):
        evaluation.privacy(whole[whole.index % 10 != 3], whole, metadata_for(whole), test=whole[3::10])


def test_synthesize_holds_out_people_and_audits_a_flat_fit(capsys):
    REAL.to_csv("real.csv", index=False)
    quick = ["--train-steps", "2", "--layers", "8", "--no-find-rules", "-q"]
    assert main(["synthesize", "real.csv", "-o", "rows.csv", "--report", "page.html", "--audit", *quick]) == 0
    assert "Holding out 72 of 360 rows for the report, as whole people" in capsys.readouterr().err
    page = Path("page.html").read_text()
    assert all(each in page for each in ("48 and 12 people", "Membership from the export", "Membership from the loss"))


def test_the_audit_takes_a_person_for_one_suspect():
    synthesizer = fit(REAL, {"customer_id": METADATA.tables["table"].columns["customer_id"]}, find_rules=False)
    found = evaluation.audit(synthesizer, REAL, test=UNSEEN, sensitive="salary")
    assert found.figures["suspects"] == {"members": 15, "others": 20, "fitted": 60, "unit": "people"}
    assert list(found.figures["membership"]) == ["loss", "many_rows", "lookup", "contents", "rows"]
    assert not found.is_poor
    assert len(sample(synthesizer, 7)) == 7

    synthesizer._flat.catalogues["leaked"] = {"ids": REAL["customer_id"].tolist()}
    assert evaluation.audit(synthesizer, REAL, test=UNSEEN).figures["membership"]["contents"]["at_10"]["value"] == 1
    synthesizer.save("model.pkl")
    REAL.to_csv("real.csv", index=False)
    UNSEEN.to_csv("test.csv", index=False)
    assert (
        main(["audit", "model.pkl", "real.csv", "--test", "test.csv", "--no-person", "--json", "out.json", "-q"]) == 0
    )
    assert json.loads(Path("out.json").read_text())["suspects"] == {
        "members": 90,
        "others": 120,
        "fitted": 360,
        "unit": "rows",
    }


def test_a_report_by_rows_says_what_it_cannot_see(capsys):
    REAL.to_csv("real.csv", index=False)
    FRESH.to_csv("rows.csv", index=False)
    assert main(["evaluate", "real.csv", "rows.csv", "-o", "page.html", "--no-person", "-q"]) == 0
    assert "With --no-person each row was taken for a person, though 'customer_id'" in capsys.readouterr().out
    assert "Whole?" not in Path("page.html").read_text()


@pytest.mark.filterwarnings("ignore:Every trial copies")
@pytest.mark.parametrize(("flags", "is_by_person"), [([], True), (["--no-person"], False)])
def test_tuning_holds_out_people(monkeypatch, flags, is_by_person):
    fits, fitted = [], methods.fitted

    def briefly(method, settings, rows, metadata):
        fits.append(fitted(method, settings | {"train_steps": 2, "layers": [8], "find_rules": False}, rows, metadata))
        assert (set(rows["customer_id"].value_counts()) == {6}) == is_by_person
        return fits[-1]

    monkeypatch.setattr(methods, "fitted", briefly)
    REAL.to_csv("real.csv", index=False)
    search = ["--target", "amount", "--trials", "1", "--samples", "1", "-q", *flags]
    assert main(["tune", "real.csv", "-o", "settings.json", *search]) == 0
    assert [bool(each._flat) for each in fits] == [is_by_person]


def test_whichever_figure_makes_a_card_poor_it_says_what_to_do():
    good = evaluation.evaluate(REAL, FRESH, METADATA, test=UNSEEN, target="amount", sensitive="salary").figures
    certain, returned = {"value": 1, "low": 1, "high": 1}, {"x": {"excess": 50, "z": 9}}
    rule = {"rule": "", "columns": ["amount"], "broken": True}
    faults = {
        **dict.fromkeys(("detection", "copying", "membership"), 1.0),
        **dict.fromkeys(("shape", "trend", "clones", "exact_matches"), 100.0),
        **dict.fromkeys(("identifiers", "lone_values"), returned),
        "rules": [rule],
        "utility.synthetic": -9,
        "entities.customer_id.count": [60, 360],
        "entities.customer_id.sizes": 100,
        "entities.customer_id.agreement": [1, 0],
        "entities.customer_id.following.balance": [1, 0],
        "entities.customer_id.likeness.balance": [1, 0],
        "attacks.membership.rows.at_10": certain,
        "attacks.inference.salary.excess": certain,
    }
    made_poor = set()
    for path, value in faults.items():
        figures = place = copy.deepcopy(good)
        *parents, key = path.split(".")
        for each in parents:
            place = place[each]
        place[key] = value
        [card] = [each for each in judge(figures) if each.grade == "poor"]
        assert card.next_step, path
        made_poor |= {each.name for each in card.findings if each.grade == "poor"}
    assert made_poor >= {each.name for card in judge(good) for each in card.findings}
