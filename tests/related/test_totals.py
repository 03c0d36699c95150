"""A parent's totals and its number of children, on rows and rules that are written out. Nothing is fitted."""

import numpy as np
import pandas as pd
import pytest

from helpers import rng
from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.layout import Field, Layout
from tabddpm_onnx.core.drawing.pipeline import Pipeline, null_flag
from tabddpm_onnx.core.families.counts import with_total
from tabddpm_onnx.core.families.database import NO_PARENT, LinkedRows, floats_of
from tabddpm_onnx.core.families.plan import Link, TablePlan
from tabddpm_onnx.core.families.siblings import remaining, remaining_others
from tabddpm_onnx.core.families.totals import add_up, forced_cells
from tabddpm_onnx.core.rules.kinds import Exclusion, Formula

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FLAG = null_flag("phone")


def parents_of(rules=(), bounds=(0, 100), **cells):
    """Columns of numbers, and a made-up phone, which is null where `FLAG` is true."""
    plain = pd.DataFrame(cells)
    plain = plain.astype({name: float for name in plain if name != FLAG})
    columns = [Column(name, name, "number", {"name": "float64"}, True, bounds=list(bounds)) for name in plain]
    columns = [each for each in columns if each.name != FLAG]
    columns.append(Column("phone", "phone", "generated", {"name": "object"}, True))
    fields = [Field(FLAG, False, [0.0, 1.0], [], [])] if FLAG in plain else []
    pipeline = Pipeline(columns, Layout(fields, list(rules)), [], [], [], None)
    return LinkedRows(plain, floats_of(plain, pipeline.plain_columns), {}), pipeline


def table_of(*totals):
    """Each total is the parent's column, the child's, and a category or None."""
    link = Link("lines", ("order",), "orders", ("id",), "count")
    inherited = {name: (["order"], name) for name, _, _ in totals}
    return TablePlan("lines", 0, main=link, inherited=inherited, totals=list(totals))


def children_of(heads, **cells):
    floats = {name: np.array(values, float) for name, values in cells.items()}
    return LinkedRows(pd.DataFrame(floats), floats, {"order": np.array(heads, int)})


def none_without_a_phone(name):
    """The number is 0 exactly where the phone is null."""
    return Exclusion(
        columns=(name, FLAG), names=(name, FLAG), ranks=(0, 1), levels=([0.0], [0.0, 1.0]), nulls=(3, 4),
        shares=([0.5, 0, 0.5, 0], [0.5, 0.5, 0, 0, 0]), forbidden=[[[0], [0]], [[2], [1]]],
    )  # fmt: skip


def test_a_parent_takes_its_childrens_sum_if_that_is_within_its_bounds():
    parents, pipeline = parents_of(total=[9, 9, 9, 9, np.nan])
    children = children_of([0, 0, 1, 1, 3, 3, NO_PARENT], amount=[0.1, 0.2, 4, np.nan, 60, 70, 5])
    add_up(table_of(("total", "amount", None)), children, parents, pipeline)
    for totals in (parents.plain["total"], parents.floats["total"]):
        np.testing.assert_array_equal(totals, [0.3, 4, 0, 9, np.nan])


def test_without_any_child_the_totals_are_zero():
    parents, pipeline = parents_of(total=[9, 3])
    add_up(table_of(("total", "amount", None)), children_of([], amount=[]), parents, pipeline)
    assert parents.plain["total"].tolist() == [0, 0]


def test_a_parent_counts_its_childrens_categories():
    parents, pipeline = parents_of(scored=[0, 0], conceded=[5, 5])
    table = table_of(("scored", "side", 0.0), ("conceded", "side", 1.0))
    add_up(table, children_of([0, 0, 0, 1], side=[0, 1, 0, 1]), parents, pipeline)
    assert parents.plain.to_numpy().tolist() == [[2, 1], [0, 1]]


def twice_the_net(**residuals):
    rule = {"target": "gross", "step": 1.0, "field": "left", "expression": ["*", 2, "net"], "columns": ("gross", "net")}
    return Formula(**rule, **residuals, adjustable=(("net", 1.0, 0.0, 100.0),))


def test_what_a_rule_makes_from_a_total_follows_it_or_holds_it_back():
    parents, pipeline = parents_of([twice_the_net(levels=(0.0,))], net=[5, 5], gross=[10, 10])
    add_up(table_of(("net", "amount", None)), children_of([0, 1], amount=[7, 60]), parents, pipeline)
    assert parents.plain.to_numpy().tolist() == [[7, 14], [5, 10]]


@pytest.mark.parametrize("turn", [1, -1])
def test_one_total_does_not_undo_another(turn):
    parents, pipeline = parents_of([twice_the_net(low=-5, high=5)], net=[5], gross=[10])
    table = table_of(*[("net", "net", None), ("gross", "gross", None)][::turn])
    add_up(table, children_of([0, 0], net=[3, 4], gross=[8, 10]), parents, pipeline)
    assert parents.plain.to_numpy().tolist() == [[7, 18]]


def test_a_made_up_null_follows_a_total():
    parents, pipeline = parents_of([none_without_a_phone("total")], total=[0, 4], **{FLAG: [True, False]})
    add_up(table_of(("total", "amount", None)), children_of([0], amount=[3]), parents, pipeline)
    assert parents.plain.to_dict("list") == {"total": [3, 0], FLAG: [False, True]}
    assert parents.floats[FLAG].tolist() == [0, 1]


def test_a_category_is_forced_only_where_one_is_left():
    side = Column("side", "side", "category", {"name": "object"}, False, categories=["home", "away", "own"])
    pipeline, table = Pipeline([side], Layout([]), [], [], [], None), table_of(("home", "side", 0), ("away", "side", 1))
    home, away, rows = np.array([[1, 0, 0, 1, 0, np.nan], [0, 2, 0, 1, 1, np.nan], [1, 2, 1, 2, 2, 1]])
    context = {remaining("home"): home, remaining_others("home"): rows - home}
    context |= {remaining("away"): away, remaining_others("away"): rows - away}
    assert forced_cells(table, pipeline, context)["side"].to_dict() == {0: "home", 1: "away", 2: "own"}
    assert forced_cells(table_of(("sum", "amount", None)), pipeline, {}) == {}


@pytest.mark.parametrize("change", [-70, -1, 0, 1, 90])
def test_counts_reach_the_total_without_starting_or_ending_a_family(change):
    drawn = rng().integers(0, 10, 50)
    counts = with_total(*parents_of(bounds=(0, 12), count=drawn), "count", drawn.sum() + change, rng())
    assert counts.sum() == drawn.sum() + change
    assert np.abs(counts - drawn).sum() == abs(change)
    assert counts.max() <= 12
    assert ((counts == 0) == (drawn == 0)).all()


@pytest.mark.parametrize(
    ("drawn", "total", "expected"),
    [([1, 1, 0], 3, [1, 1, 1]), ([1, 0, 1], 9, [1, 1, 1]), ([1, 1], 0, [0, 0]), ([], 4, []), ([1] * 30, 9, [1] * 30)],
)
def test_counts_stay_within_their_bounds_and_do_not_make_up_for_a_giant(drawn, total, expected):
    assert with_total(*parents_of(bounds=(0, 1), count=drawn), "count", total, rng()).tolist() == expected


@pytest.mark.parametrize(("total", "expected"), [(20, [0, 5, 0, 5]), (0, [0, 1, 0, 1])])
def test_counts_break_no_rule_of_the_parents(total, expected):
    cells = {"count": [0, 2, 0, 3], FLAG: [True, False, True, False]}
    parents, pipeline = parents_of([none_without_a_phone("count")], (0, 5), **cells)
    assert with_total(parents, pipeline, "count", total, rng()).tolist() == expected
