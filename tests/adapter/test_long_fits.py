"""The length of a fit, and what survives when one is cut short."""

import contextlib
import signal
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sdv.sampling import Condition
from sdv.utils import load_synthesizer

from helpers import build, fit, given, people, rng, run_python, sample
from sdv_tabddpm import hookimpl, plugin_manager
from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.diffusion import precision, training
from sdv_tabddpm.diffusion.settings import PAPER

REAL = people(300)[0]


@contextlib.contextmanager
def watching(function):
    class Watcher:
        @hookimpl
        def tabddpm_watch(self, report):
            return function(report)

    plugin_manager().register(watcher := Watcher())
    try:
        yield
    finally:
        plugin_manager().unregister(watcher)


def weights(synthesizer):
    return np.concatenate([array.ravel() for array in synthesizer.__getstate__()["_model"]["weights"].values()])


@pytest.mark.parametrize(
    ("steps", "network"), [(60, "teacher"), (60, "kept"), (None, "kept")], ids=["teacher", "its student", "of trees"]
)
def test_a_fit_resumed_in_a_new_process_equals_an_unbroken_one(steps, network, tmp_path):
    checkpoint = tmp_path / "fit.ckpt"
    with watching(lambda report: report.step >= 30 and report.is_teacher == (network == "teacher")):
        stopped = fit(REAL, train_steps=steps, checkpoint_path=checkpoint)
    assert stopped.get_loss_values().query("Network == @network")["Step"].max() == 30
    assert checkpoint.stat().st_mode & 0o777 == 0o600
    run_python(
        "import torch; torch.set_num_threads(1); from helpers import *\n"
        "from sdv_tabddpm.diffusion.training import Trainer; step = Trainer.step\n"
        "Trainer.step = lambda self: step(self) if self.position.step or ran else sys.exit('started afresh')\n"
        "ran, go = [], Trainer.step; Trainer.step = lambda self: (go(self), ran.append(1))[0]\n"
        f"fit(people(300)[0], train_steps={steps}, checkpoint_path=sys.argv[1]).save(sys.argv[2])",
        checkpoint,
        tmp_path / "resumed.pkl",
    )
    resumed, unbroken = load_synthesizer(tmp_path / "resumed.pkl"), fit(REAL, train_steps=steps)
    assert np.array_equal(weights(resumed), weights(unbroken))
    assert_frame_equal(resumed.get_loss_values(), unbroken.get_loss_values())
    assert not checkpoint.exists()


def test_the_momentum_of_dead_units_never_becomes_subnormal(monkeypatch):
    smallest, step = [], training.Trainer.step

    def step_and_look(trainer):
        report = step(trainer)
        moments = torch.cat([state["exp_avg"].ravel() for state in trainer.optimizers[0].state.values()]).abs()
        smallest.append(moments[moments > 0].min())
        return report

    monkeypatch.setattr(training.Trainer, "step", step_and_look)
    fit(REAL, recipe="paper", layers=[16, 16], batch_size=8, learning_rate=0.02, train_steps=900)
    assert torch.finfo(torch.float32).tiny < min(smallest) < 1e-19


def test_a_checkpoint_outlives_a_change_of_defaults(tmp_path, monkeypatch):
    unbroken = fit(REAL, train_steps=20)
    with watching(lambda report: True):
        fit(REAL, train_steps=20, checkpoint_path=tmp_path / "fit.ckpt")
    monkeypatch.setattr("sdv_tabddpm.table.fields.MAX_NUMBER_LEVELS", 2)
    monkeypatch.setattr("sdv_tabddpm.diffusion.sizing.DEFAULT", PAPER)
    assert np.array_equal(weights(fit(REAL, train_steps=20, checkpoint_path=tmp_path / "fit.ckpt")), weights(unbroken))


def test_a_checkpoint_of_other_data_or_a_foreign_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "fit.ckpt"
    with watching(lambda report: True):
        fit(REAL, checkpoint_path=path)
    with pytest.raises(ValueError, match=r"fit\.ckpt is from a fit with other data"):
        fit(REAL[1:], checkpoint_path=path)
    path.write_text("notes")
    with pytest.raises(ValueError, match=r"fit\.ckpt is not a TabDDPM checkpoint"):
        fit(REAL, checkpoint_path=path)
    assert path.read_text() == "notes"


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_ctrl_c_leaves_a_usable_synthesizer_and_says_so(has_checkpoint, tmp_path):
    code = (
        "import os, signal; from helpers import *; from adapter.test_long_fits import watching, REAL\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "synthesizer = build(REAL, train_steps=2000, checkpoint_path=sys.argv[1] or None)\n"
        "try:\n"
        "    with watching(lambda report: os.kill(os.getpid(), signal.SIGINT)):\n"
        "        synthesizer.fit(given(synthesizer, REAL))\n"
        "except KeyboardInterrupt as stop:\n"
        "    print(len(sample(synthesizer, 7)), stop)"
    )
    said = run_python(code, tmp_path / "fit.ckpt" if has_checkpoint else "")
    assert said.startswith("7 Fit interrupted")
    assert ("fit.ckpt" if has_checkpoint else "no checkpoint") in said
    assert (tmp_path / "fit.ckpt").exists() == has_checkpoint


def test_a_full_disk_or_a_kill_leaves_the_earlier_file_whole(tmp_path):
    for name in ("model.pkl", "model.onnx"):
        (tmp_path / name).write_text("earlier")
    code = (
        "import os, resource, signal; from helpers import *\n"
        "synthesizer = fit(people(100)[0]); limits = resource.getrlimit(resource.RLIMIT_FSIZE)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))\n"
        "for write, name in (synthesizer.save, 'model.pkl'), (synthesizer.export_onnx, 'model.onnx'):\n"
        "    try: write(name)\n"
        "    except OSError as error: print(error.filename, len(os.listdir()), flush=True)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, limits)\n"
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)\n"
        "synthesizer.save('model.pkl')"
    )
    said = run_python(code, cwd=tmp_path, returncode=-signal.SIGKILL)
    assert said.split() == ["model.pkl", "2", "model.onnx", "2"]
    assert [(tmp_path / name).read_text() for name in ("model.pkl", "model.onnx")] == ["earlier"] * 2


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_schedule_fits_a_budget_of_seconds(recipe, monkeypatch):
    monkeypatch.setattr("sdv_tabddpm.model.teachers.choosing.MOST_FIELDS", 0)

    class Clock:
        now = 0.0

        def perf_counter(self):
            self.now += 50
            return self.now

    rates, step = [], training.Trainer.step
    monkeypatch.setattr(training, "time", Clock())
    monkeypatch.setattr(training.Trainer, "step", lambda self: rates.append(self.rate_share) or step(self))
    fit(REAL, max_fit_seconds=2500, recipe=recipe)
    # The default recipe keeps 8% for calibration, and gives its teacher 45% of the rest.
    first = rates[: {"paper": 50, "default": 21}[recipe]]
    assert max(first) > {"paper": 0.95, "default": 0.4}[recipe]  # the teacher has hardly warmed up
    assert first[-1] < max(first) / 5
    assert len(rates) - len(first) == {"paper": 0, "default": 47}[recipe]  # no time has passed on the course's clock
    assert rates[-1] < 0.05


def test_held_out_rows_stop_a_teacher_before_it_copies(monkeypatch):
    monkeypatch.setattr("sdv_tabddpm.model.teachers.choosing.MOST_FIELDS", 0)
    frame = pd.DataFrame(rng().normal(size=(150, 10)))
    synthesizer = fit(frame, max_fit_seconds=10_000, layers=None, learning_rate=None)
    assert synthesizer.get_loss_values()["Held-out Loss"].notna().any()

    def distance(rows):
        return np.median(np.linalg.norm(rows[:, None] - frame.to_numpy(), axis=2).min(1))

    assert distance(sample(synthesizer, 500).to_numpy()) > 0.85 * distance(rng(1).normal(size=(500, 10)))


def test_a_loss_that_is_not_finite_says_what_to_try():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        fit(REAL, recipe="paper", learning_rate=1e20, train_steps=50)


def test_float32_is_used_without_native_bfloat16(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert not precision.has_native_bfloat16(torch.device("cpu"))
    losses = fit(REAL, train_steps=100).get_loss_values()["Loss"]
    assert losses.tail(5).mean() < 0.85 * losses.head(3).mean()


@pytest.mark.parametrize(
    "option", [{"layers": [32]}, {"learning_rate": 0.02}, {"batch_size": 64}, {"timesteps": 50}, {"denoiser": "mlp"}]
)
def test_every_setting_changes_the_rows(option):
    assert not sample(fit(REAL, **option), 20).equals(sample(fit(REAL), 20))


@pytest.mark.slow
def test_a_million_rows_fit_and_sample_in_under_four_gigabytes():
    code = (
        "import resource; from helpers import *\n"
        "frame = pd.DataFrame(rng().normal(size=(10**6, 8)).round(3)).add_prefix('number')\n"
        "levels = [f'level {n}' for n in range(30)]\n"
        "for index in range(7): frame[f'label{index}'] = rng(index).choice(levels, 10**6).astype(object)\n"
        "synthesizer = fit(frame, layers=None, batch_size=None, train_steps=50)\n"
        "print(len(sample(synthesizer, 10**6)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    rows, kilobytes = map(int, run_python(code).split())
    assert rows == 10**6
    assert kilobytes < 4e6


def test_a_watcher_can_sample_and_leaves_the_fit_unchanged():
    real, sdtypes = people(400)
    watched, drawn = build(real, sdtypes, key="id", train_steps=40), []
    with watching(lambda report: drawn.append(sample(watched, 30)) if report.step in (2, 40) else None):
        watched.fit(given(watched, real))
    assert [rows.dtypes.equals(real.dtypes) for rows in drawn] == [True] * 4  # from the teacher, then the student
    assert not any(earlier.equals(later) for earlier, later in pairwise(drawn))
    alone = fit(real, sdtypes, key="id", train_steps=40)
    assert (weights(watched) == weights(alone)).all()
    assert sample(watched, 30).equals(sample(alone, 30))


def test_a_watcher_can_give_conditions_and_impute():
    real, sdtypes = people(400)
    watched, drawn = build(real, sdtypes, key="id", train_steps=4), []

    def watch(report):
        drawn[:] = [
            only_frame(watched.sample_from_conditions([Condition({"group": "c"}, 5)])),
            only_frame(watched.sample_remaining_columns(pd.DataFrame({"group": ["c"] * 5}))),
            watched.impute(pd.DataFrame({"group": ["c"] * 5, "height": np.nan})),
        ]

    with watching(watch):
        watched.fit(given(watched, real))
    assert [list(rows["group"]) for rows in drawn] == [["c"] * 5] * 3
    assert all(rows["height"].between(130, 200).all() for rows in drawn)
