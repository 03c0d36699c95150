"""Solving a formula for its inputs, against answers that are worked out on paper."""

import numpy as np
import pytest

from tabddpm_onnx.core.rules.expressions import DAY
from tabddpm_onnx.core.rules.kinds import Formula
from tabddpm_onnx.core.rules.repair import solve

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
A, B = ("a", 1.0, 0.0, 50.0), ("b", 1.0, 0.0, 50.0)  # the name, step and ends of what may move


def solved(expression, adjustable, cells, given=("total",), *, is_extreme=False, **more):
    """One row, and whether it came near."""
    rule = {"step": 1.0, "levels": (0.0,)} | more
    rule = Formula(target="total", field="left", expression=expression, adjustable=adjustable, **rule)
    drawn = {name: np.array([value], float) for name, value in ({"left": 0} | cells).items()}
    fixed = {name: np.array([name in given]) for name in drawn}

    def forward(values, held):
        return values | {"total": np.where(held["total"], values["total"], rule.rebuilt(values, values["left"]))}

    bounds, extreme = dict.fromkeys(drawn, (-100, 100)), {"total": np.array([is_extreme])}
    is_near = solve({"left": rule}, drawn, fixed, forward, bounds, extreme)
    return {name: drawn[name].item() for name in cells}, bool(is_near.get("left", False))


@pytest.mark.parametrize(
    ("total", "given", "a", "b", "is_near"),
    [
        (30, ["total"], 10, 20, True),
        (45, ["total"], 25, 20, True),
        (45, ["total", "a"], 10, 35, True),
        (90, ["total"], 50, 40, True),
        (150, ["total"], 50, 50, False),
        (45, ["total", "a", "b"], 10, 20, False),
        (45, [], 10, 20, False),
    ],
)
def test_free_parts_of_a_sum_move_in_turn_within_their_ends(total, given, a, b, is_near):
    row = solved(["+", "a", "b"], (A, B), {"total": total, "a": 10, "b": 20}, given)
    assert row == ({"total": total, "a": a, "b": b}, is_near)


def test_only_an_extreme_target_leads_beyond_the_drawn_values():
    row = solved(["+", "a", "b"], (A, B), {"total": 150, "a": 10, "b": 20}, is_extreme=True)
    assert row == ({"total": 150, "a": 100, "b": 50}, True)


def test_a_price_is_solved_to_the_cent():
    cells, price = {"total": 59.97, "price": 5, "count": 3, "left": 1}, ("price", 0.01, 1.0, 90.0)
    assert solved(["*", "price", "count"], (price,), cells, step=0.01, by="*", levels=(1.0,))[0]["price"] == 19.99


@pytest.mark.parametrize("start", [5, 12, 45])
def test_a_curved_formula_is_solved(start):
    cells = {"total": 25, "a": start, "b": 15}
    assert solved(["length", "a", "b"], (A,), cells, step=0.001) == (cells | {"a": 20}, True)


def test_a_date_stays_on_its_weekday():
    weekly = ("a", 7 * DAY, 4 * DAY, 704 * DAY)
    row, _ = solved("a", (weekly,), {"total": 76 * DAY, "a": 11 * DAY}, step=DAY, is_dated=True)
    assert row["a"] == 74 * DAY


def test_a_null_and_an_exception_are_left_alone():
    row, is_near = solved(["+", "a", "b"], (A, B), {"total": 45, "a": np.nan, "b": 20})
    assert (np.isnan(row["a"]), row["b"], is_near) == (True, 20, False)
    row, _ = solved(["+", "a", "b"], (A, B), {"total": 45, "a": 10, "b": 20, "left": np.nan})
    assert (row["a"], row["b"]) == (10, 20)


def test_a_factor_of_zero_gives_no_nonsense():
    assert solved(["*", "a", "b"], (A,), {"total": 40, "a": 10, "b": 0}) == ({"total": 40, "a": 10, "b": 0}, False)


@pytest.mark.parametrize(("total", "b"), [(10.3, 30), (40, 20), (5, 20)])
def test_a_weak_term_moves_only_if_that_meets_the_target(total, b):
    cells, cost = {"total": total, "a": 10, "b": 20}, ["+", "a", ["*", 0.01, "b"]]
    assert solved(cost, (A, B), cells, ["total", "a"], step=0.01, weak=["b"])[0] == cells | {"b": b}
