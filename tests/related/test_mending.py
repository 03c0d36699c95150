"""What a schema asks of rows after they are drawn. No model is involved."""

import datetime

import numpy as np
import pandas as pd
import pytest

from sdv_tabddpm.related.requirements import counts_from
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.preparation import prepare
from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.families.keys import ForeignKey
from tabddpm_onnx.core.families.restoring import Restoration, Restored
from tabddpm_onnx.core.values.mending import Mender, Requirements
from tabddpm_onnx.core.values.trees import Tree


def mender_of(real, kinds, local=None, **needs):
    declared = {name: Declared(kind) for name, kind in kinds.items()}
    return Mender(Requirements(**needs), prepare(pd.DataFrame(real), declared).columns, local)


def days(*numbers):
    return [datetime.date(2024, 1, number) for number in numbers]


@pytest.mark.parametrize(
    ("kind", "real", "drawn", "expected"),
    [
        ("generated", ["a"], ["ann@x.org", "ann@x.org", "ann2@x.org"], ["ann@x.org", "ann3@x.org", "ann2@x.org"]),
        ("number", [10, 20, 30] * 5, [10, 20, 10, 10], [10, 20, 30, 40]),
        ("number", [0.1, 0.2, 0.3] * 5, [0.3, 0.3, 0.2], [0.3, 0.1, 0.2]),
        ("date", days(1, 8, 15) * 5, days(1, 8, 8), days(1, 8, 15)),
        ("date", ["2024-01", "2024-02"] * 5, ["2024-01", "2024-02", "2024-02"], ["2024-01", "2024-02", "2024-03"]),
        ("category", ["b", "a", None], [None, None, "a", "a", "a"], [None, None, "a", "b", "a2"]),
    ],
)
def test_a_repeat_moves_to_the_nearest_free_value(kind, real, drawn, expected):
    mender = mender_of({"value": real}, {"value": kind}, keys=[["value"]])
    assert mender.mend(pd.DataFrame({"value": drawn}))["value"].tolist() == expected


def test_keys_and_numbers_go_on_from_one_part_to_the_next():
    real, kinds = {"id": [1, 2], "code": ["a", "b"]}, {"id": "generated", "code": "generated"}
    mender = mender_of(real, kinds, keys=[["id"], ["code"]], serials={"id": 0}, lengths={"code": 3})
    part = pd.DataFrame({"id": [77, 77], "code": ["abcde", "abcxy"]})
    rows = pd.concat([mender.mend(part), mender.mend(part)])
    assert rows.to_dict("list") == {"id": [0, 1, 2, 3], "code": ["abc", "ab2", "ab3", "ab4"]}
    assert mender.mend(part, given=["id"])["id"].tolist() == [77, 77]


def test_in_an_export_text_is_unique_by_its_rows_number_alone():
    mender = mender_of({"email": ["a"]}, {"email": "generated"}, (), keys=[["email"]], lengths={"email": 12})
    rows = mender.mend(pd.DataFrame({"email": ["annette@x.org", None, "bo@x.org"]}), first=10)
    assert (rows["email"].tolist(), mender.remembered) == (["ann.10@x.org", None, "bo.12@x.org"], [])


def test_a_counter_has_no_gaps_and_a_pair_with_a_parent_is_left_out_rather_than_invented():
    real = {"order": [1, 2], "line": [1, 2], "size": ["S", "M"]}
    kinds, keys = {"order": "generated", "line": "number", "size": "category"}, [["order", "line"], ["order", "size"]]
    mender = mender_of(real, kinds, keys=keys, foreign=["order"], counters={"line": 1})
    rows = mender.mend(pd.DataFrame({"order": [7, 7, 7, 8], "line": [5, 2, 9, 4], "size": ["S"] * 4}))
    assert rows.to_numpy().tolist() == [[7, 2, "S"], [7, 1, "M"], [8, 1, "S"]]


def test_line_numbers_are_told_from_other_numbers():
    rows = pd.DataFrame({"order": [7, 7, 8], "line": [2, 1, 1], "size": [1, 3, 1]})
    assert [counts_from(rows, ("order", name), name) for name in ("line", "size")] == [1, None]


def test_a_tree_points_only_at_earlier_rows_and_keeps_its_roots():
    drawn = pd.DataFrame({"id": np.arange(50) + 100, "boss": np.where(np.arange(50) % 10 == 5, np.nan, 0.0)})
    mender = mender_of(
        drawn,
        dict.fromkeys(drawn, "generated"),
        foreign=["boss"],
        trees=[Tree("boss", "id", True, [5, 30, 15], [5, 10, 0])],
    )
    rows = mender.mend(drawn)
    assert rows.index[rows["boss"].isna()].tolist() == [0, 5, 15, 25, 35, 45]
    assert (rows["boss"].between(100, rows["id"] - 1) | rows["boss"].isna()).all()


def test_pointers_get_their_parents_values_and_a_misfits_children_leave_with_it():
    def columns(*names):
        return [Column(name, name, "generated", {"name": "int64"}, False) for name in names]

    keys = [ForeignKey("seats", ("room",), "rooms", ("room",)), ForeignKey("bags", ("room",), "seats", ("room",))]
    pointers = [ForeignKey(key.child, ("to",), key.parent, ("row",)) for key in keys]
    needs = {"seats": Requirements([["room"]], ["room"]), "bags": Requirements(foreign=["room"])}
    shown = {"rooms": columns("room"), "seats": columns("room"), "bags": columns("room", "weight")}
    restoration = Restoration(shown, keys, pointers, dict.fromkeys(shown, "row"), needs, {"rooms": [[11, 12]]})
    drawn = {
        "rooms": pd.DataFrame({"row": [0, 1]}),
        "seats": pd.DataFrame({"row": [5, 6, 7], "to": [1, 1, 0]}),
        "bags": pd.DataFrame({"to": [7, 6, 5], "weight": [1, 2, 3]}),
    }
    restored = Restored.start(restoration)
    for name, each in needs.items():
        with pytest.warns(UserWarning, match=f"1 of 3 rows of '{name}' are left out"):
            restored.add(name, drawn, Mender(each, {column.name: column for column in shown[name]}))
    assert restored.tables["bags"].to_dict("list") == {"room": [11, 12], "weight": [1, 3]}
