"""The report, from Python, from the commands and in a browser."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from helpers import linked, metadata_for, people, run_python, shuffled
from sdv_tabddpm import evaluation
from sdv_tabddpm.cli import main

HOSTILE = '"><script>document.title="ran"</script><img src=x>{{7*7}}'


@pytest.mark.parametrize(
    ("kind", "phrases"),
    [
        ("copy", ["suspiciously well", "They copy real rows"]),
        ("fresh", ["hard to tell", "as well as real rows", "no sign of copying"]),
        ("shuffled", ["easy to tell", "much weaker", "no sign of copying"]),
    ],
)
def test_the_verdict(kind, phrases):
    real = linked(600, 0)
    rows = {"copy": real, "fresh": linked(600, 2), "shuffled": shuffled(real)}[kind]
    verdict = evaluation.evaluate(real, rows, metadata_for(real), test=linked(600, 1), target="sign").verdict
    assert all(phrase in verdict for phrase in phrases), verdict


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_offline_and_text_stays_text(tmp_path):
    real, fresh, test = (
        people(150, seed)[0].assign(empty=float("nan"), same=1, **{HOSTILE: [HOSTILE, "fine"] * 75})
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
        assert page.locator("#verdict .answer").last.bounding_box()["y"] < 200
        assert page.locator("#associations i").count() == 3 * 10**2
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
