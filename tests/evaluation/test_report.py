"""The report, from Python, from the commands and in a browser."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from businesses import BUSINESSES, invoices, stays, trips
from helpers import linked, metadata_for, people, rng, run_python, shuffled
from sdv_tabddpm import evaluation
from sdv_tabddpm.cli import main
from sdv_tabddpm.evaluation.coding import Coding
from sdv_tabddpm.evaluation.related import RelatedEvaluation
from sdv_tabddpm.evaluation.related_views import Related
from sdv_tabddpm.evaluation.sense import RealRules, least_share
from sdv_tabddpm.evaluation.verdict import judge
from sdv_tabddpm.measures import fidelity
from shops import key_to

HOSTILE = '"><script>document.title="ran"</script><img src=x>{{7*7}}'


@pytest.mark.parametrize(
    ("kind", "phrases"),
    [
        (
            "copy",
            [
                "suspiciously well",
                "They copy real rows",
                "come out in 'size', 'double' and 'other': fit with the default",
            ],
        ),
        ("fresh", ["hard to tell", "as well as real rows", "no sign of copying"]),
        ("shuffled", ["easy to tell", "much weaker", "no sign of copying"]),
    ],
)
def test_the_verdict(kind, phrases):
    real = linked(600, 0)
    rows = {"copy": real, "fresh": linked(600, 2), "shuffled": shuffled(real)}[kind]
    verdict = evaluation.evaluate(real, rows, metadata_for(real), test=linked(600, 1), target="sign").verdict
    assert all(phrase in verdict for phrase in phrases), verdict


def rules_kept(real, rows):
    coding = Coding(real, metadata_for(real))
    return RealRules(coding).kept(coding(rows), None)


@pytest.mark.parametrize("table", BUSINESSES.values())
@pytest.mark.parametrize("count", [80, 300])
def test_fresh_rows_keep_the_rules_and_shuffled_ones_do_not(table, count):
    real = table(count, 1)[0]
    coding = Coding(real, metadata_for(real))
    rules = RealRules(coding)
    for rows in (table(1000, 2)[0], table(20, 3)[0]):
        assert not any(rule["broken"] for rule in rules.kept(coding(rows), None))
    assert sum(rule["broken"] for rule in rules.kept(coding(shuffled(real)), None)) >= 3


def test_the_tolerance_follows_the_evidence():
    assert least_share(1, 10**5, 10**5, 1) == pytest.approx(0.99, abs=0.001)
    assert least_share(0.4, 10**5, 10**5, 1) == pytest.approx(0.4 - 0.01 - 0.1, abs=0.01)
    assert 0.9 < least_share(1, 300, 300, 50) < least_share(1, 300, 300, 1) < least_share(1, 3000, 300, 1) < 0.99


def test_rules_see_through_another_tools_spelling():
    real, fresh = invoices(300, 1)[0], invoices(300, 2)[0]
    respelled = fresh.assign(issued=fresh["issued"].dt.strftime("%d/%m/%Y"), region=fresh["region"].str.upper())
    assert rules_kept(real, respelled.astype({"price": "float32", "tax": "float32"})) == rules_kept(real, fresh)
    with pytest.warns(UserWarning, match="no real row has"):
        odd = rules_kept(real, fresh.assign(product="new", status=None, net=np.nan, paid="9999-12-31", due=pd.NaT))
    assert not any(rule["broken"] for rule in odd)


def test_a_broken_rule_is_listed_and_named_and_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    real, test, rows = (stays(400, seed)[0][["adults", "children", "guests", "rate"]] for seed in range(3))
    rows.loc[:39, "guests"] += 1
    for name, table in {"real": real, "test": test, "rows": rows}.items():
        table.to_csv(f"{name}.csv", index=False)
    types = [f"--type={name}=numerical" for name in real]
    command = ["evaluate", "real.csv", "rows.csv", "--test", "test.csv", "-o", "page.html", "--json", "out.json"]
    assert main([*command, *types, "--fail-on-poor"]) == 3
    verdict = capsys.readouterr().out
    assert "Check 'guests', 'adults' and 'children'" in verdict
    assert "easy to tell" not in verdict
    assert "They copy" not in verdict
    assert json.loads(Path("out.json").read_text())["rules"][0] == {
        "rule": "guests = adults + children", "columns": ["guests", "adults", "children"],
        "real": 1, "held_out": 1, "synthetic": 0.9, "least": pytest.approx(0.96, abs=0.015), "broken": True,
    }  # fmt: skip
    assert "<td>100.0%</td><td>100.0%</td><td><b>90.0%</b>" in Path("page.html").read_text()


@pytest.mark.parametrize("spoiled", ["leaves", "arrives"])
def test_the_detector_sees_calendars_and_residuals(spoiled):
    real, rows = (trips(200, seed)[0][list(dict.fromkeys(["leaves", "minutes", spoiled, "fare"]))] for seed in range(2))
    rows[spoiled] += pd.Timedelta(hours=12) if spoiled == "leaves" else pd.Timedelta(minutes=5)
    figures = evaluation.evaluate(real, rows, metadata_for(real)).figures
    assert figures["detection"] > 0.8 > 0.6 > evaluation.detection(real, rows, metadata_for(real)).auc
    assert set(figures["giveaways"]) == set(real)
    assert figures["giveaways"][spoiled] > 0.2 > figures["giveaways"]["fare"]


def test_copied_labels_are_blamed_and_kept_off_the_page(tmp_path):
    def payroll(seed):
        names = [f"Person {seed}-{number}" for number in range(150)]
        return pd.DataFrame({"full name": names, "pay": rng(seed).random(150), "team": ["five"] * 5 + ["most"] * 145})

    real = payroll(0).assign(room=["Attic"] * 4 + ["Hall"] * 146)
    rows = payroll(1).assign(**{"full name": real["full name"], "room": real["room"]})
    report = evaluation.evaluate(real, rows, metadata_for(real), test=payroll(2).assign(room=real["room"]))
    assert [report.figures["copied_values"][name] for name in ("full name", "pay", "room")] == [100, 0, 0]
    assert report.verdict.endswith("a low `min_count`, or have them made up with `type={'full name': 'unknown'}`.")
    report.save_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert [word in page for word in ("a low `min_count`", ">five<", "Attic", "Person")] == [True, True, False, False]


def test_a_rule_names_no_rare_label():
    towns = np.repeat(["Hamlet", "Thorp", "Leeds", "York", "Hull"], [4, 4, 300, 300, 2392])
    real = pd.DataFrame({"town": towns, "toll": np.where(np.arange(3000) < 8, np.nan, rng().random(3000))})
    assert [rule["rule"] for rule in rules_kept(real, real)] == ["Where toll is null, town is a rare label"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_offline_and_text_stays_text(tmp_path):
    real, fresh, test = (
        people(150, seed)[0].assign(empty=float("nan"), same=1, **{HOSTILE: [HOSTILE, "fine"] * 75}, twin=[1, 2] * 75)
        for seed in range(3)
    )
    metadata = metadata_for(real, {"id": "id"}, "id")
    evaluation.evaluate(real, fresh, metadata, test=test, target=HOSTILE).save_html(tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, complaints = browser.new_context(offline=True).new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        assert (requests, complaints) == ([page.url], [])
        assert page.locator("script, img").count() == 0
        assert page.locator("#columns figcaption b").all_inner_texts() == list(real.columns[1:])
        assert HOSTILE in page.locator("#rules").inner_text()
        assert page.locator("#verdict .answer").last.bounding_box()["y"] < 200
        assert page.locator("#associations i").count() == 3 * 11**2
        assert max(bar.bounding_box()["height"] for bar in page.locator("#distances i").all()) > 100
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.locator("html").evaluate("html => html.scrollWidth") == 375


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real, test = (people(120, seed)[0].assign(zip=["01234", "00501"] * 60) for seed in range(2))
    real.to_csv("real.csv", index=False, sep=";")
    real.to_parquet("copy.parquet")
    test.to_csv("test.csv", index=False)


@pytest.mark.usefixtures("files")
def test_evaluate_finds_a_copy_in_another_format(capsys):
    command = ["evaluate", "real.csv", "copy.parquet", "-o", "report.html", "--json", "report.json"]
    assert main([*command, "--test", "test.csv", "--target", "weight"]) == 0
    assert "They copy real rows" in capsys.readouterr().out
    figures = json.loads(Path("report.json").read_text())
    assert [figures[name] for name in ("shape", "trend", "copying")] == pytest.approx([0, 0, 1])
    assert figures["detection"] < 0.4
    assert main(command) == 0
    assert json.loads(Path("report.json").read_text())["copying"] is None
    assert "Cannot be known without held-out rows" in Path("report.html").read_text()
    assert main([*command, "--target", "weight"]) == 1
    assert "needs held-out rows" in capsys.readouterr().err


@pytest.mark.usefixtures("files")
def test_synthesize_reports_and_checks_before_it_fits(capsys):
    command = ["synthesize", "real.csv", "-o", "out.csv", "--report", "report.html", "--train-steps", "5", "-q"]
    assert main([*command, "--test", "test.csv", "--target", "nothing"]) == 1
    assert "'nothing'" in capsys.readouterr().err
    assert not Path("out.csv").exists()
    assert main([*command, "--test", "test.csv", "--layers", "16"]) == 0
    assert len(pd.read_csv("out.csv")) == 120
    assert "120 synthetic rows, against 120 real rows and 120 held-out" in Path("report.html").read_text()


def test_a_missing_extra_is_named():
    code = "sys.modules['catboost'] = None\nfrom sdv_tabddpm import evaluation\n"
    assert "[evaluation]" in run_python(code + "try: evaluation.evaluate\nexcept ImportError as error: print(error)")


def test_each_poor_answer_has_a_next_step_that_names_its_columns(tmp_path):
    real, test = linked(300, 0), linked(300, 1)
    report = evaluation.evaluate(real, shuffled(real), metadata_for(real), test=test, target="sign")
    steps = {each.question: each.next_step for each in judge(report.figures) if each.grade == "poor"}
    assert list(steps) == ["Faithful?", "Make sense?", "Useful?"]
    assert "how they go together, most in '" in steps["Faithful?"]
    assert "`find_rules=False`" in steps["Make sense?"]
    assert "a model of 'sign'" in steps["Useful?"]
    report.save_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("Next step") == 3
    shifted = evaluation.evaluate(real, test.assign(other=test["other"] + 99), metadata_for(real))
    assert "Compare the charts of 'other', which" in shifted.verdict


def test_each_poor_part_of_related_tables_has_a_next_step(tmp_path):
    parents = pd.DataFrame({"id": range(40), "size": rng().random(40)})
    children = pd.DataFrame({"parent": np.arange(200) // 5, "x": parents["size"].to_numpy().repeat(5)})
    children["x"] += rng(1).normal(0, 0.1, 200)
    spoiled = pd.DataFrame({"parent": [*rng(2).integers(0, 9, 99), 77, *[None] * 100], "x": rng(3).random(200) + 9})
    entries = {"parents": {"size": {"sdtype": "numerical"}}, "children": {"x": {"sdtype": "numerical"}}}
    real = Related({"parents": parents, "children": children}, entries, [key_to("children", "parent", "parents")], [])
    report = RelatedEvaluation(real, None, None).report({"parents": shuffled(parents), "children": spoiled})
    [table], [key] = report.tables[1:], report.keys
    assert [each.grade for each in (table, *key.findings)] == ["poor"] * 5
    assert len(set(key.next_steps)) == 4
    report.save_html(tmp_path / "page.html")
    summary = html.unescape((tmp_path / "page.html").read_text().partition("<h2>")[0])
    assert all(step in summary and step in report.verdict for step in [table.next_steps[0], *key.next_steps])


def test_the_columns_that_give_a_wide_table_away_are_found_among_groups():
    real, fake = (pd.DataFrame(rng(seed).random((150, 130))).add_prefix("c") for seed in range(2))
    found = fidelity.detect(real, fake.assign(c77=fake["c77"] + 0.5), [], trees=10, blame=True).giveaways
    assert next(iter(found)) == "c77"
    assert len(found) <= fidelity.BLAME_COLUMNS
