"""Keys that nothing declares."""

import numpy as np
import pandas as pd
import pytest

from sdv_tabddpm.detect.keys import find_foreign_keys, find_primary_key
from tabddpm_onnx.core.families.keys import ForeignKey

IDS = np.arange(1, 21)
SOME = [1, 1, 2, 3, 5, 8, 13, 13, 20]
CODES = np.array([f"C{each:03}" for each in range(21)])


def found(declared=(), **tables):
    return list(map(str, find_foreign_keys({name: pd.DataFrame(each) for name, each in tables.items()}, [*declared])))


@pytest.mark.parametrize(
    ("parent", "key", "column"),
    [
        ("customers", "id", "customer_id"),
        ("Customer", "CustomerId", "CustomerId"),
        ("tbl_companies", "ID", "companyid"),
        ("addresses", "id", "billing_address_id"),
        ("statuses", "id", "status"),
        ("people", "person_no", "Person No"),
        ("customer", "c_custkey", "o_custkey"),
        ("dim_product", "product_key", "product_key"),
        ("order_items", "id", "order_item_id"),
        ("articles", "sku", "sku"),
        ("kunden", "kunden_nr", "kunden_nr"),
    ],
)
def test_a_key_is_found_by_its_name_and_its_values(parent, key, column):
    tables = {parent: {key: IDS}, "decoys": {"id": IDS}, "sales": {"id": IDS[:9], column: SOME, "quantity": SOME}}
    assert found(**tables) == [f"sales.{column} -> {parent}.{key}"]


def test_codes_need_no_name_but_numbers_do():
    sales = {"buyer": CODES[SOME], "store_id": SOME, "number_of_customers": SOME, "customer_age": SOME}
    assert found(customers={"code": CODES[IDS], "id": IDS}, sales=sales) == ["sales.buyer -> customers.code"]


def test_one_to_one_points_at_the_table_that_the_key_names():
    tables = {"profiles": {"user_id": IDS}, "users": {"user_id": IDS}, "visits": {"user_id": SOME}}
    assert found(**tables) == ["profiles.user_id -> users.user_id", "visits.user_id -> users.user_id"]


def test_files_of_the_same_columns_are_not_each_others_parents():
    assert found(january={"id": IDS, "code": IDS}, february={"id": IDS[:9], "code": IDS[:9]}) == []


def test_a_key_matches_across_types_and_with_orphans_but_not_with_strangers():
    customers = {"id": IDS}
    assert found(customers=customers, sales={"customer_id": [1.0, 2.0, None, 2.0]})
    assert found(customers=customers, sales={"customer_id": ["1", "2", "2", "gone"]})
    with pytest.warns(UserWarning, match=r"sales.customer_id looks like a key to customers.id, but only 0%"):
        assert not found(customers=customers, sales={"customer_id": [91, 92, 92]})


def test_beside_declared_keys_named_ones_are_added_with_their_orphans():
    declared = [ForeignKey("sales", ("shop",), "shops", ("id",))]
    sales = {"shop": SOME, "customer_id": SOME, "clerk_id": [*SOME[1:], 99]}
    tables = {"shops": {"id": IDS}, "customers": {"id": IDS}, "clerks": {"id": IDS}, "sales": sales}
    assert found(declared, **tables) == ["sales.customer_id -> customers.id", "sales.clerk_id -> clerks.id"]


def test_a_primary_key_is_the_tables_own_id_and_never_a_measure():
    rows = pd.DataFrame({"amount": IDS, "invoice_no": IDS, "order_id": IDS})
    assert find_primary_key("orders", rows, []) == ("order_id",)
    assert find_primary_key("orders", rows[["amount"]], []) == ()
