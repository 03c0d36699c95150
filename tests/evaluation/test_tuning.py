"""Tuning and the benchmark."""

import json
import subprocess
import sys
from pathlib import Path

import optuna
import pandas as pd
import pytest
from sdv.utils import load_synthesizer

from helpers import linked, metadata_for, shuffled
from sdv_tabddpm import evaluation
from sdv_tabddpm.cli import main
from sdv_tabddpm.evaluation import methods, spaces

REAL = linked(300, 0)
METADATA = metadata_for(REAL)
QUICK = {"target": "sign", "samples": 1, "catboost_settings": {"iterations": 10}}


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REAL.to_csv("real.csv", index=False)


def test_a_trial_that_copies_does_not_win(monkeypatch):
    # The untuned first trial copies, and scores best. The second is useless but innocent.
    monkeypatch.setattr(methods, "fitted", lambda _, settings, rows, __: shuffled(linked(240, 1)) if settings else rows)
    monkeypatch.setattr(methods, "drawn", lambda rows, _: rows)
    with pytest.warns(UserWarning, match="Every trial copies"):
        copy = evaluation.tune(REAL, METADATA, trials=1, storage="search.log", **QUICK)
    best = evaluation.tune(REAL, METADATA, trials=2, storage="search.log", **QUICK)
    assert (copy.copying, best.trials) == (pytest.approx(1), 2)
    assert best.score < copy.score
    assert "layers" in best.settings


@pytest.mark.filterwarnings("ignore:Every trial copies")
def test_a_search_resumes_only_its_own_storage():
    options = {"method": "smote", "storage": "search.log", **QUICK}
    first = evaluation.tune(REAL, METADATA, trials=2, **options)
    assert evaluation.tune(REAL, METADATA, trials=2, **options) == first
    assert evaluation.tune(REAL, METADATA, seconds=0.05, **options).trials == 3
    with pytest.raises(ValueError, match=r"search\.log holds a search on other rows"):
        evaluation.tune(REAL[1:], METADATA, trials=2, **options)
    with pytest.raises(ValueError, match=r"real\.csv is not a tuning storage"):
        evaluation.tune(REAL, METADATA, trials=2, **options | {"storage": "real.csv"})


@pytest.mark.slow
def test_workers_share_a_storage():
    code = "import sys; from sdv_tabddpm.cli import main; sys.exit(main())"
    command = [
        sys.executable,
        "-c",
        code,
        "tune",
        "real.csv",
        "--target",
        "sign",
        "--method",
        "smote",
        "--samples",
        "1",
    ]
    command += ["--trials", "16", "--storage", "search.log", "-o"]
    workers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in ("a.json", "b.json")]
    trials = [[line for line in worker.communicate()[0].splitlines() if line.startswith("Trial")] for worker in workers]
    assert all(trials)
    assert sum(map(len, trials)) == len({line.split(":")[0] for lines in trials for line in lines}) in (16, 17)


@pytest.mark.parametrize("method", spaces.SYNTHESIZERS)
def test_every_space_gives_settings_that_its_synthesizer_takes(method):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    settings = json.loads(json.dumps(methods.base_settings(method, "sign") | spaces.SYNTHESIZERS[method](trial)))
    settings |= {name: 1 for name in ("epochs", "train_steps") if name in settings}
    settings |= {"train_steps": 1} if method == "default" else {}
    assert methods.drawn(methods.fitted(method, settings, REAL[:50], METADATA), 3).shape == (3, 4)


def test_tune_writes_settings_that_fit_takes(capsys):
    search = ["--target", "sign", "--method", "paper", "--trials", "1", "--samples", "1", "--max-fit-seconds", "0.3"]
    assert main(["tune", "real.csv", "-o", "settings.json", *search]) == 0
    assert main(["fit", "real.csv", "--settings", "settings.json", "-o", "model.pkl", "-q"]) == 0
    assert pd.read_pickle("model.pkl").get_parameters()["recipe"] == "paper"
    Path("settings.json").write_text('{"neighbors": 5}')
    assert main(["fit", "real.csv", "--settings", "settings.json", "-o", "model.pkl"]) == 1
    assert "settings.json has the key 'neighbors'" in capsys.readouterr().err


@pytest.mark.parametrize("model", ["catboost", "mlp"])
def test_an_evaluator_is_tuned_on_real_rows(model):
    real, options = REAL[:100], {"target": "sign", "model": model}
    settings = evaluation.tune_evaluator(real, METADATA, trials=1, **options)
    assert evaluation.ml_efficiency(real, [], METADATA, test=REAL[100:], settings=settings, **options).real > 0.85


def test_the_benchmark_resumes_and_refuses_other_rows(capsys):
    command = ["benchmark", "real.csv", "--target", "sign", "-o", "results", "--paper-seconds", "0.3", "--methods"]
    assert main([*command, "smote"]) == 0
    finished = Path("results/real/smote.json").read_bytes()
    assert main([*command, "smote", "paper"]) == 0
    assert Path("results/real/smote.json").read_bytes() == finished
    header, _, *lines = (line.strip("| ").split(" | ") for line in Path("results/results.md").read_text().splitlines())
    table = pd.DataFrame(lines, columns=header).set_index("Method")
    assert float(table.loc["smote", "Copying"]) > 0.3 > float(table.loc["paper", "Copying"])
    assert Path("results/results.png").read_bytes().startswith(b"\x89PNG")
    REAL[1:].to_csv("real.csv", index=False)
    assert main([*command, "smote"]) == 1
    assert "was made from other rows" in capsys.readouterr().err


@pytest.mark.slow
def test_the_benchmark_runs_every_method_on_a_given_split():
    REAL[:240].assign(part=["Train", "val", "test"] * 80).to_csv("real.csv", index=False)
    Path("real.json").write_text(json.dumps({"target": "double", "split": "part", "metadata": METADATA.to_dict()}))
    names = ["export", "speed-export", "default", "copula", "tvae", "ctgan"]
    assert main(["benchmark", "real.csv", "-o", "results", "--methods", *names]) == 0
    cells = {name: json.loads(Path(f"results/real/{name}.json").read_text()) for name in names}
    assert cells["export"]["fit_seconds"] > cells["default"]["fit_seconds"]
    assert cells["export"]["utility"] > 0.7
    # A speed model left in the default's file would make the next speed export look free.
    has_speed_model = {
        name: load_synthesizer(f"results/real/{name}.pkl").__getstate__()["_distilled"] is not None
        for name in ("default", "speed-export")
    }
    assert has_speed_model == {"default": False, "speed-export": True}
