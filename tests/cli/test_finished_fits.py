"""A command refuses before the fit what would fail after it, and loses no finished fit."""

import os
import re
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import sdv_tabddpm.evaluation
from helpers import linked
from sdv_tabddpm.cli import main

QUICK = ["--train-steps", "5", "--layers", "16", "--seed", "0", "-q"]


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    linked(60, 0).to_csv("real.csv", index=False)


@contextmanager
def watching(action):
    class Watcher:
        @sdv_tabddpm.hookimpl
        def tabddpm_watch(self, report):
            action(report)

    sdv_tabddpm.plugin_manager().register(watcher := Watcher())
    try:
        yield
    finally:
        sdv_tabddpm.plugin_manager().unregister(watcher)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o locked.csv", "read-only"),
        ("-o pipe.csv", "not an ordinary file"),
        ("-o real.csv/out.csv", "folder is missing, or is a file"),
        ("-o linked.csv", "also uses that file"),
        ("-o out.csv --checkpoint OUT.CSV", "also uses that file"),
        ("-o out.csv --report pipe.csv", "not an ordinary file"),
        ("-o out.csv --report page.html --rows 5", "at least 10 synthetic rows"),
        ("-o out.xlsx --rows 2000000", "a sheet holds"),
        ("-o out.csv --condition sign=zero", "no category 'zero'"),
        ("-o out.csv --checkpoint locked.csv", "read-only"),
        ("-o out.csv --checkpoint damaged.ckpt", "damaged"),
    ],
)
def test_what_would_fail_later_is_refused_before_training(arguments, cause, capsys):
    Path("locked.csv").touch(0o444)
    Path("damaged.ckpt").write_bytes(b"PK\3\4 and no more")
    os.mkfifo("pipe.csv")
    os.link("real.csv", "linked.csv")  # one file under two names, as on a disk that ignores case
    before, steps = sorted(os.listdir()), []
    with watching(steps.append):
        assert main(["synthesize", "real.csv", *arguments.split(), *QUICK]) == 1
    assert cause in capsys.readouterr().err
    assert (steps, sorted(os.listdir())) == ([], before)


def test_a_missing_extra_is_refused_before_training(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    for name in ("report", "reporter", "pages"):  # an earlier test may have imported them
        monkeypatch.delitem(sys.modules, f"sdv_tabddpm.evaluation.{name}", raising=False)
        monkeypatch.delattr(sdv_tabddpm.evaluation, name, raising=False)
    with watching(lambda _: pytest.fail("It trained.")):
        assert main(["synthesize", "real.csv", "-o", "out.csv", "--report", "page.html", *QUICK]) == 1
    assert "[evaluation]" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "output"), [("synthesize", "folder/out.csv"), ("fit", "folder/model.pkl")])
def test_the_checkpoint_stays_until_the_output_is_safe(command, output, capsys):
    arguments = [command, "real.csv", "-o", output, "--checkpoint", "fit.ckpt", *QUICK]
    os.mkdir("folder")
    with watching(lambda _: os.path.isdir("folder") and os.rmdir("folder")):
        assert main(arguments) == 1
    assert "The finished fit is in fit.ckpt" in capsys.readouterr().err
    os.mkdir("folder")
    with watching(lambda _: pytest.fail("It trained again.")):
        assert main(arguments) == 0
    assert (os.path.exists(output), os.path.exists("fit.ckpt")) == (True, False)


def test_without_a_checkpoint_the_model_is_saved(capsys):
    os.mkdir("folder")
    with watching(lambda _: os.path.isdir("folder") and os.rmdir("folder")):
        assert main(["synthesize", "real.csv", "-o", "folder/out.csv", *QUICK]) == 1
    [rescued] = re.findall(r"`sdv-tabddpm sample (.*)`", capsys.readouterr().err)
    assert main(["sample", rescued, "-n", "7", "-o", "out.csv", "--condition", "sign=plus"]) == 0
    assert pd.read_csv("out.csv")["sign"].tolist() == ["plus"] * 7


def test_sigterm_saves_a_checkpoint_that_the_same_command_resumes(capsys):
    arguments, steps = ["synthesize", "real.csv", "-o", "out.csv", "--checkpoint", "fit.ckpt", *QUICK], []
    with watching(lambda report: report.step == 2 and signal.raise_signal(signal.SIGTERM)), pytest.raises(SystemExit):
        main(arguments)
    assert "resume from fit.ckpt" in capsys.readouterr().err
    assert not os.path.exists("out.csv")
    with watching(lambda report: steps.append(report.step)):
        assert main(arguments) == 0
    assert steps == [3, 4, 5, 1, 2, 3, 4, 5]  # the teacher's, then the student's
