"""The plan of small databases whose answers are known. Nothing is fitted."""

import numpy as np
import pandas as pd
import pytest

from helpers import rng
from sdv_tabddpm.related import planning
from sdv_tabddpm.related.links import parents_first
from sdv_tabddpm.table.guards import TableError
from shops import key_to, planner_of, positions


def ids(count, **columns):
    return pd.DataFrame({"id": np.arange(count), **columns})


def test_parents_come_first_and_a_cycle_is_named():
    keys = [key_to("lines", "order", "orders"), key_to("orders", "customer", "customers")]
    assert parents_first(["lines", "orders", "customers"], keys) == ["customers", "orders", "lines"]
    with pytest.raises(TableError, match=r"cycle: .*customers\.best"):
        parents_first(["lines", "orders", "customers"], [*keys, key_to("customers", "best", "lines")])


@pytest.mark.parametrize(
    ("parents", "children", "message"),
    [([1, 1, 2], [1], "holds 1 twice"), ([1, None], [1], "holds a null"), ([1, 2], [2, 7, 7, None], "2 orphan rows")],
)
def test_keys_that_name_no_single_row_are_refused(parents, children, message):
    tables = {"parents": pd.DataFrame({"id": parents}), "children": pd.DataFrame({"parent": children})}
    with pytest.raises(TableError, match=message):
        planner_of(tables, [("children", "parent", "parents")])


@pytest.mark.parametrize(
    ("small", "kept", "main"),
    [([0, 0, 1, 1], [], "large"), ([0, 1, 2, 3], [], "small"), ([0, 0, 1, 1], ["large"], "small")],
)
def test_the_main_parent_is_one_to_one_or_else_the_largest_that_is_drawn(small, kept, main):
    tables = {"small": ids(4), "large": ids(9), "rows": pd.DataFrame({"small": small, "large": [0, 0, 5, 8]})}
    plan = planner_of(tables, [("rows", "small", "small"), ("rows", "large", "large")], kept).plan["rows"]
    assert (plan.main.parent, len(plan.others)) == (main, 1)


def test_a_reference_table_is_never_a_main_parent_and_refers_only_to_others():
    tables, links = {"towns": ids(2), "people": ids(3, town=[0, 1, 1])}, [("people", "town", "towns")]
    plan = planner_of(tables, links, ["towns"]).plan
    assert (plan["towns"].is_kept, plan["people"].main, plan["people"].others[0].parent) == (True, None, "towns")
    with pytest.raises(TableError, match="'people' refers to 'towns'"):
        planner_of(tables, links, ["people"])


def test_parents_count_their_children_and_null_keys_are_a_share():
    tables = {"parents": ids(3), "children": pd.DataFrame({"parent": [2, 0, None, 2]})}
    planner = planner_of(tables, [("children", "parent", "parents")])
    plan = planner.plan["children"]
    assert planner.database.tables["parents"].floats[plan.main.count].tolist() == [1, 0, 2]
    assert plan.null_share == 0.25


@pytest.mark.parametrize(
    ("extra", "differs", "once", "meets"),
    [
        ([], ["home"], ["home"], [[["home", "league"], ["league"]]]),
        ([(0, 0)], [], ["home"], [[["home", "league"], ["league"]]]),
        ([(0, 1)], ["home"], [], [[["home", "league"], ["league"]]]),
        ([(0, 3)], ["home"], ["home"], []),
    ],
)
def test_a_link_keeps_the_rules_that_no_real_row_breaks(extra, differs, once, meets):
    pairs = [(0, 1), (0, 2), (1, 2), (2, 1), (3, 4), (4, 3), *extra]
    tables = {"leagues": ids(2), "teams": ids(5, league=[0, 0, 0, 1, 1])}
    tables["matches"] = pd.DataFrame(pairs, columns=["home", "away"])
    links = [("teams", "league", "leagues"), ("matches", "home", "teams"), ("matches", "away", "teams")]
    plan = planner_of(tables, links).plan["matches"]
    [away] = plan.others
    assert (away.differs_from, away.pairs_once_with, away.meets) == (differs, once, meets)
    assert away.count != plan.main.count


def orders_and_lines(shuffled=False):
    counts = rng().integers(1, 6, 40)
    lines = pd.DataFrame({"order": np.repeat(np.arange(40), counts), "line": positions(counts) + 1})
    lines["amount"], lines["kind"] = rng(1).integers(1, 99, len(lines)), rng(2).choice(["gift", "sale"], len(lines))
    sums = lines.assign(gifts=lines["kind"] == "gift").groupby("order")[["amount", "gifts"]].sum()
    orders = ids(40, total=sums["amount"], gifts=sums["gifts"], nearly=sums["amount"] + (sums.index == 0))
    tables = {"orders": orders, "lines": lines.sample(frac=1, random_state=0) if shuffled else lines}
    return planner_of(tables, [("lines", "order", "orders")]), tables["lines"]


@pytest.mark.parametrize("shuffled", [False, True])
def test_totals_and_the_order_of_siblings_are_found(shuffled):
    planner = orders_and_lines(shuffled)[0]
    plan, gift = planner.plan["lines"], planner.columns["lines"]["kind"].categories.index("gift")
    found = [(plan.inherited[alias][1], column, category) for alias, column, category in plan.totals]
    assert found == [("total", "amount", None), ("gifts", "kind", gift)]
    assert (plan.order, plan.is_strict) == ("line", True)


def test_a_row_is_told_its_parent_and_the_siblings_before_it():
    planner, lines = orders_and_lines(shuffled=True)
    context = planner.context("lines")
    told = {context.columns[name].header: values for name, values in context.values.items()}
    amounts = lines.sort_values("line").groupby("order")["amount"]
    expected = {
        "order.total": amounts.transform("sum"),
        "previous amount": amounts.shift(),
        "siblings before": amounts.cumcount(),
        "siblings after": amounts.cumcount(ascending=False),
        "remaining order.total": amounts.transform("sum") - amounts.cumsum() + lines["amount"],
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(told[name], values[lines.index], err_msg=name)
    assert len(set(zip(context.families, lines["order"], strict=True))) == len(set(context.families)) == 40
    assert planner.context("orders") is None


def test_a_series_that_is_too_long_to_draw_in_turn_is_refused(monkeypatch):
    monkeypatch.setattr(planning, "MAX_IN_TURN", 4)
    with pytest.raises(TableError, match="'lines' has 5 rows with one key, in order of 'line'"):
        orders_and_lines()


def test_the_nearest_ancestors_are_inherited_first(monkeypatch):
    monkeypatch.setattr(planning, "MAX_INHERITED", 2)
    tables = {name: ids(5, x=rng(seed).random(5), up=np.arange(5)) for seed, name in enumerate("abcd")}
    tables["a"] = tables["a"].drop(columns="up")
    plan = planner_of(tables, [("b", "up", "a"), ("c", "up", "b"), ("d", "up", "c")]).plan["d"]
    assert list(plan.inherited.values()) == [(["up"], "x"), (["up", "up"], "x")]
