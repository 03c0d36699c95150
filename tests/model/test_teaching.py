"""The network that is kept learns a teacher's rows, and never a real one."""

import numpy as np
import pandas as pd
import pytest
import torch

from adapter.test_long_fits import watching
from helpers import build, fit, given, people, rng, sample
from sdv_tabddpm.diffusion.model import Diffusion
from sdv_tabddpm.diffusion.rows import Rows
from sdv_tabddpm.diffusion.sizing import may_guide, student_layers
from sdv_tabddpm.model import fitting
from sdv_tabddpm.model.teachers.choosing import candidates, heard_by_trees
from sdv_tabddpm.table.curves import tied_curve
from shops import fit_tables, shop
from tabddpm_onnx.core.columns.layout import Field, Layout


@pytest.fixture
def seen(monkeypatch):
    """The real rows' numbers under None, and those that each network was trained on."""
    rows, loss, encode = {None: set()}, Diffusion.loss, fitting._training_rows

    def note(key, batch):
        numbers = batch.low.nan_to_num()
        rows.setdefault(key, set()).update(map(tuple, numbers[(numbers != 0).sum(1) >= 3].tolist()))
        return batch

    monkeypatch.setattr(fitting, "_training_rows", lambda *arguments: note(None, encode(*arguments)))
    monkeypatch.setattr(
        Diffusion, "loss", lambda self, batch, *rest, **more: loss(self, note(self, batch), *rest, **more)
    )
    return rows


def noise(rows, columns):
    return pd.DataFrame(rng().normal(size=(rows, columns))).add_prefix("x")


@pytest.mark.parametrize(("steps", "teacher"), [(10, "diffusion"), (None, "trees")])
def test_the_kept_network_sees_no_real_row(steps, teacher, seen):
    table = fit(noise(120, 4), train_steps=steps)._model
    assert table.lesson.teacher == teacher
    assert len(seen[table.network.diffusion]) > 300
    assert seen[None].isdisjoint(seen[table.network.diffusion])


def test_the_papers_network_does_and_its_export_says_so(seen, tmp_path):
    synthesizer = fit(noise(120, 4), recipe="paper", timesteps=5)
    assert seen[synthesizer._model.network.diffusion] == seen[None]
    with pytest.warns(UserWarning, match="paper's recipe.*can tell who was among them"):
        synthesizer.export_onnx(tmp_path / "model.onnx")


def test_a_childs_network_sees_no_real_parent(monkeypatch):
    contexts, loss = {}, Diffusion.loss

    def noting(self, batch, *rest, **more):
        if batch.context_numbers > 1:
            contexts.setdefault(self, set()).update(
                map(tuple, batch.low[:, -batch.context_numbers :].nan_to_num().tolist())
            )
        return loss(self, batch, *rest, **more)

    monkeypatch.setattr(Diffusion, "loss", noting)
    kept = (
        fit_tables(*shop(), reference_tables=["regions"], train_steps=4, layers=[8])
        ._learned()
        .tables["orders"]
        .network.diffusion
    )
    told = contexts.pop(kept)
    assert len(told) > 100
    assert len(told & set().union(*contexts.values())) < 0.01 * len(told)


def test_a_fit_that_is_stopped_in_its_teacher_keeps_a_student(seen):
    with watching(lambda report: report.step >= 10):
        stopped = fit(noise(300, 4), train_steps=40)
    assert list(stopped.get_loss_values()["Network"].unique()) == ["teacher", "kept"]
    assert seen[None].isdisjoint(seen[stopped._model.network.diffusion])


def test_progress_rises_through_every_phase():
    reports = []
    with watching(lambda report: reports.append(report)):
        fit(noise(300, 2), train_steps=20)
    progress = [report.progress for report in reports]
    assert progress == sorted(set(progress))
    assert progress[-1] == 1
    assert 0.3 < max(report.progress for report in reports if report.is_teacher) < 0.6


def test_a_long_fit_copies_no_row():
    real = noise(60, 8)

    def distance(rows):
        return np.median(np.linalg.norm(rows[:, None] - real.to_numpy(), axis=2).min(1))

    rows = sample(fit(real, epochs=600), 500).to_numpy()
    assert distance(rows) > 0.85 * distance(rng(1).normal(size=(500, 8)))


def test_trees_teach_a_small_table_its_links_nulls_and_counts():
    real, sdtypes = people(200)
    synthesizer = build(real.drop(columns="born"), sdtypes, key="id", train_steps=None, find_rules=False)
    synthesizer.fit(given(synthesizer, real.drop(columns="born")))
    rows = sample(synthesizer, 2000)
    assert synthesizer._model.lesson.teacher == "trees"
    assert rows["height"].corr(rows["weight"]) > 0.9 * real["height"].corr(real["weight"])
    assert rows.groupby("group")["height"].mean().to_numpy() == pytest.approx([150, 165, 180], abs=4)
    assert (rows["salary"].notna() == rows["employed"]).mean() > 0.9
    assert set(rows["children"]) == {0, 2, 4, 6}


@pytest.mark.parametrize(
    ("rows", "fields", "families", "expected"),
    [
        (20, 3, None, ["diffusion"]),
        (2000, 30, None, ["trees"]),
        (2000, 8, None, ["trees", "diffusion"]),
        (20_000, 8, None, ["diffusion"]),
        (20_000, 8, 500, ["trees"]),
        (20_000, 3, 80, ["diffusion"]),
        (2000, 200, None, ["diffusion"]),
    ],
)
def test_the_teacher_follows_from_the_people_and_the_fields(rows, fields, families, expected):
    blank = torch.zeros(rows, 1)
    table = Rows(blank, blank, blank.int(), families=families and torch.arange(rows) % families)
    layout = Layout([Field(str(index), False, [0, 1], [], []) for index in range(fields)])
    assert candidates(table, layout, None, is_short=False) == expected
    assert candidates(table, layout, 1.0, is_short=False) == ["diffusion"]


def test_the_curves_of_a_wide_table_count_a_share_of_its_people():
    values = rng().normal(size=2000)

    def error(curves):
        scores, quantiles = tied_curve(values, curves=curves)
        return np.abs(torch.special.ndtr(torch.tensor(scores)).numpy() - (values < quantiles[:, None]).mean(1)).max()

    assert error(1) < 0.004 < error(30) < 0.08


@pytest.mark.parametrize(("numbers", "is_tied", "heard"), [(10, False, 2000), (32, False, 1250), (32, True, 2000)])
def test_trees_hear_a_share_of_the_people_who_have_many_fine_numbers(numbers, is_tied, heard):
    low = torch.from_numpy(noise(2000, numbers).to_numpy(np.float32))
    assert len(heard_by_trees(Rows(low, low + is_tied, torch.zeros(2000, 1)), seed=0)) == heard


@pytest.mark.parametrize(
    ("teacher", "numbers", "codes", "expected"),
    [((256,) * 3, 9, 1, (160,) * 3), ((256,) * 3, 8, 14, (128,) * 2), ((256,) * 3, 100, 20, (256,) * 3)],
    ids=["numbers", "plain", "too many columns to narrow"],
)
def test_a_student_is_narrower_where_the_row_fits(teacher, numbers, codes, expected):
    assert student_layers(teacher, numbers, (4,) * codes) == expected


@pytest.mark.parametrize(
    ("persons", "numbers", "expected"), [(4_000, 6, False), (8_000, 6, True), (8_000, 32, False), (20_000, 32, True)]
)
def test_velocities_are_given_only_where_each_number_has_many_people(persons, numbers, expected):
    assert may_guide(persons, numbers, (2,)) == expected
