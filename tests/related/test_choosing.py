"""The choice of further parents, among real rows that stand in for drawn ones. Nothing is fitted."""

import numpy as np
import pandas as pd
import pytest

from helpers import rng
from shops import planner_of
from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.families.choosing import NO_CHOICE, Chooser, traits
from tabddpm_onnx.core.families.database import NO_PARENT, LinkedRows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def choose(planner, name="lines", rows=None, is_wanted=None):
    """Each real row, or each of `rows`, asks for a parent like its own."""
    table, real = planner.plan[name], planner.database.tables[name]
    link, rows = table.others[0], np.arange(len(real)) if rows is None else rows
    layout = Layout(planner.context(name).fields())
    wanted = traits(table, link, layout, planner.database.inherit(name, real.parents))
    chooser = Chooser(planner.database, table, link, layout, len(rows), rng())
    return chooser.choose(
        {table.main.column: real.parents[table.main.column][rows]},
        {name: values[rows] for name, values in wanted.items()},
        np.ones(len(rows), bool) if is_wanted is None else is_wanted,
    )


def shop(order, product, products=None, **columns):
    tables = {"orders": pd.DataFrame({"id": range(5_000)}), "lines": pd.DataFrame({"order": order, "product": product})}
    tables["products"] = pd.DataFrame({"id": range(products or max(product) + 1), **columns})
    return planner_of(tables, [("lines", "order", "orders"), ("lines", "product", "products")])


def test_parents_get_about_the_children_that_they_drew():
    counts = np.array([300, 200, 60, 30, 10, 0])
    chosen = choose(shop(np.arange(600) // 2, rng().permutation(np.repeat(range(6), counts)), products=6))
    assert np.bincount(chosen, minlength=6) == pytest.approx(counts, rel=0.1, abs=2)
    assert 5 not in chosen


def test_a_row_gets_a_parent_like_the_one_that_it_asks_for():
    kinds, prices, product = np.array(["food", "tool"] * 30), rng().lognormal(3, 1, 60), rng(1).integers(0, 60, 900)
    chosen = choose(shop(np.arange(900) // 2, product, kind=kinds, price=prices))
    assert (kinds[chosen] == kinds[product]).mean() > 0.9
    assert np.corrcoef(np.log(prices[chosen]), np.log(prices[product]))[0, 1] > 0.8


@pytest.mark.parametrize("parents", [7, 2_000])
def test_a_unique_key_fills_every_parent_once_and_no_more(parents):
    planner = shop(np.arange(parents), rng().permutation(parents))
    assert sorted(choose(planner)) == list(range(parents))
    chosen = choose(planner, rows=np.arange(parents + 3) % parents)
    assert sorted(chosen) == [NO_CHOICE] * 3 + list(range(parents))


def test_no_parent_is_left_with_fewer_children_than_any_drew():
    assert np.bincount(choose(shop(np.arange(1500) // 2, np.arange(1500) % 500))).tolist() == [3] * 500


def test_a_pair_comes_once_even_where_every_pair_is_needed():
    order, product = np.divmod(np.arange(300), 15)
    chosen = choose(shop(order, product))
    assert sorted(zip(order, chosen, strict=True)) == sorted(zip(order, product, strict=True))
    assert (choose(shop(order, product), rows=np.zeros(17, int)) == NO_CHOICE).sum() == 2


def test_a_null_key_takes_no_place():
    is_wanted = np.arange(40) % 2 == 0
    chosen = choose(shop(np.arange(20), np.arange(20)), rows=np.arange(40) // 2, is_wanted=is_wanted)
    assert (chosen[~is_wanted] == NO_PARENT).all()
    assert sorted(chosen[is_wanted]) == list(range(20))
    assert (choose(shop([0, 0], [0, 1]), is_wanted=np.zeros(2, bool)) == NO_PARENT).all()


def test_without_any_parent_there_is_no_choice():
    planner = shop([0, 0, 1], [0, 1, 1])
    table, floats = planner.plan["lines"], planner.database.tables["products"].floats
    planner.database.tables["products"] = LinkedRows(pd.DataFrame(), dict.fromkeys(floats, np.zeros(0)), {})
    chooser = Chooser(planner.database, table, table.others[0], Layout([]), 2, rng())
    assert chooser.choose({"order": np.arange(2)}, {}, np.array([True, False])).tolist() == [NO_CHOICE, NO_PARENT]


def test_two_keys_differ_and_meet_in_one_ancestor():
    league, home = np.arange(30) // 3, rng().integers(0, 30, 200)
    matches = pd.DataFrame({"home": home, "away": home // 3 * 3 + (home + rng(1).integers(1, 3, 200)) % 3})
    tables = {"leagues": pd.DataFrame({"id": range(10)}), "teams": pd.DataFrame({"id": range(30), "league": league})}
    links = [("teams", "league", "leagues"), ("matches", "home", "teams"), ("matches", "away", "teams")]
    planner = planner_of(tables | {"matches": matches}, links)
    away = choose(planner, "matches")
    assert (away >= 0).all()
    assert (away != home).all()
    assert (league[away] == league[home]).all()
    planner.database.tables["teams"].parents["league"][1:3] = 1  # which leaves the first team alone
    assert ((choose(planner, "matches") == NO_CHOICE) == (home == 0)).all()
