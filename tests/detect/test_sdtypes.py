"""Detection: what is learned, and what is made up."""

import re
from decimal import Decimal

import pandas as pd
import pytest
from faker import Faker

from helpers import given, rng, sample
from sdv_tabddpm import TabDDPMSynthesizer, detect_metadata
from sdv_tabddpm.detect.ids import id_regex

ROWS = 120
STEPS = range(ROWS)
SHUFFLED = rng().permutation(ROWS)


def fakes(function, locale="en_US", count=ROWS):
    faker = Faker(locale)
    faker.seed_instance(0)
    return [getattr(faker, function)() for _ in range(count)] * (ROWS // count)


def table_of(columns, **options):
    return detect_metadata(pd.DataFrame(columns), **options).tables["table"]


CASES = [
    ("name", fakes("name"), "name"),
    ("c1", fakes("name", "de_DE"), "name"),
    ("c2", [", ".join(name.upper().split()[::-1]) for name in fakes("name", "es_ES")], "name"),
    ("sold by", fakes("name", count=6), "name"),
    ("c3", fakes("first_name", count=30), "first_name"),
    ("Surname", ["Xq", "Zzt"] * 60, "last_name"),
    ("c14", fakes("name", "zh_CN", count=20), "name"),
    ("username", fakes("user_name", count=10), "user_name"),
    ("c17", [int(card) for card in fakes("credit_card_number", count=30) if len(card) < 19] * 2, "id"),
    ("c15", fakes("iban", count=12), "id"),
    ("name", ["Peru", "Chad", "Jordan", "Georgia", "Mali"] * 24, "categorical"),
    ("c16", [f"{step}:{step % 60:02}" for step in STEPS], "numerical"),
    ("name", ["setosa", "virginica", "versicolor"] * 40, "categorical"),
    ("product name", fakes("catch_phrase", count=12), "categorical"),
    ("colour", ["Brown", "White", "Green", "Black", "Gray", "Rose", "Amber", "Violet"] * 15, "categorical"),
    ("c4", fakes("email", count=10), "email"),
    ("email", ["yes", "no"] * 60, "categorical"),
    ("c5", fakes("phone_number"), "phone_number"),
    ("mobile", [7700900000 + 37 * step for step in STEPS], "phone_number"),
    ("c6", [f"{step + 1} {name} Road" for step, name in enumerate(fakes("last_name"))], "street_address"),
    ("Adresse", fakes("street_address", "de_DE"), "street_address"),
    ("street", ["paved", "gravel"] * 60, "categorical"),
    ("city", ["Leeds", "Santa Clara", "Charlotte"] * 40, "categorical"),
    ("state", fakes("state", count=24), "categorical"),
    ("city", fakes("city"), "city"),
    ("zip", [10001, 94110, 60601] * 40, "categorical"),
    ("latitude", rng().normal(50, 1, ROWS), "numerical"),
    ("price", 100 + SHUFFLED, "numerical"),
    ("age", list(STEPS), "numerical"),
    ("c7", 1000 + 7 * SHUFFLED, "numerical"),
    ("number of staff", 3 * SHUFFLED, "numerical"),
    ("cost", [Decimal(step) / 4 for step in STEPS], "numerical"),
    ("c8", [f"${37.5 * step:,.2f}" for step in STEPS], "numerical"),
    ("c9", [f"{step / 10}%" for step in STEPS], "numerical"),
    ("c10", ["?" if step % 5 == 0 else str(step) for step in STEPS], "numerical"),
    ("c11", ["0", "1", "2", "3+"] * 30, "categorical"),
    ("c12", ["1-2", "3-5", "10-20"] * 40, "categorical"),
    ("store_id", [f"S{step % 4}" for step in STEPS], "categorical"),
    ("patient_id", [1000 + step % 20 for step in STEPS], "id"),
    ("c13", [f"{8 + step // 12}:{step * 5 % 60:02}" for step in STEPS], "datetime"),
    ("until", ["2021-01-13", "2021-02-14", "9999-12-31"] * 40, "datetime"),
    ("order date", [20210113 + step % 9 for step in STEPS], "datetime"),
    ("dob", [int(f"{day:%y%m%d}") for day in pd.date_range("1999-11-01", periods=ROWS)], "datetime"),
    ("hire date", 44927 + 3 * SHUFFLED, "datetime"),
    ("start", 44927.5 + SHUFFLED, "datetime"),
    *((name, 44927 + 3 * SHUFFLED, "numerical") for name in ("days", "time_ms", "amount due", "days since date")),
    ("time", 911 * SHUFFLED + 5, "numerical"),
    ("memory", ["8 GB", "16 GB", "32 GB"] * 40, "categorical"),
    ("seat", [f"{step % 30 + 1}{'ABC'[step % 3]}" for step in STEPS], "categorical"),
    ("quota", ["unlimited" if step % 4 else step for step in STEPS], "numerical"),
    ("comment", ["none"] * 100 + fakes("sentence")[:20], "sentence"),
    ("label", [word + other for word, other in zip(fakes("word"), fakes("word")[::-1], strict=True)], "word"),
]


@pytest.mark.contract
def test_each_column_is_judged_by_its_values_and_its_name():
    found = [table_of({name: values}) for name, values, _ in CASES]
    wrong = {
        (name, expected): table.columns[name]["sdtype"]
        for (name, _, expected), table in zip(CASES, found, strict=True)
        if table.columns[name]["sdtype"] != expected or table.primary_key
    }
    assert not wrong


def test_the_key_is_an_id_and_looks_like_the_real_ones():
    orders = [f"ORD-{100001 + step}" for step in STEPS]
    table = table_of({"price": 100 + SHUFFLED, "row": list(STEPS), "order_no": orders})
    assert table.primary_key == "order_no"
    assert table.columns["order_no"]["regex_format"] == "ORD-100[0-9]{3,6}"
    assert table_of({"row": list(STEPS)}).primary_key == "row"


@pytest.mark.parametrize("form", ["C{:03}", "(a.b) {:04}[x]", "2024/{:05}", "{:016x}"])
def test_an_ids_expression_fits_the_real_ones_and_grows_with_the_rows(form):
    ids = pd.Series([form.format(7 * step) for step in STEPS])
    for regex in id_regex(ids, ROWS), id_regex(ids, ROWS, reserve=10**6):
        assert all(re.fullmatch(regex, each) for each in ids), regex
    assert id_regex(ids, 10**20) != id_regex(ids, ROWS)


def test_a_dates_format_rests_on_all_its_values_and_on_the_other_columns():
    def format_of(*dates, **others):
        return table_of({"day": dates, **others}).columns["day"]["datetime_format"]

    assert format_of("01/02/2020", "25/02/2020") == "%d/%m/%Y"
    assert format_of("01/02/2020", "02/25/2020") == "%m/%d/%Y"
    assert format_of("01/02/2020", "03/04/2020", other=["13/01/2020"] * 2) == "%d/%m/%Y"


@pytest.mark.parametrize(
    ("values", "remedy", "options"),
    [
        (["01/02/2020", "03/04/2020"], "day_first", {"day_first": True}),
        (["010203", "040506"], "day_first", {"day_first": True}),
        (["1,234", "5,678"], "Convert", {"sdtypes": {"date": "categorical"}}),
        ([f"{step}.5{'KM'[step % 2]}" for step in STEPS], "sdtypes", {"sdtypes": {"date": "categorical"}}),
        (["2020-02-25", "25/02/2020"], "sdtypes", {"sdtypes": {"date": "categorical"}}),
        ([f"{'$€'[step % 2]}{step}.50" for step in STEPS], "sdtypes", {"sdtypes": {"date": "unknown"}}),
    ],
)
def test_what_is_ambiguous_is_refused_until_it_is_settled(values, remedy, options):
    with pytest.raises(ValueError, match=rf"'date'.*{remedy}"):
        table_of({"date": values})
    assert table_of({"date": values}, **options).columns["date"]


@pytest.mark.parametrize("count", [5, 20, 101])
def test_ids_may_count_from_zero(count):
    rows = pd.DataFrame({"id": range(count), "size": rng().normal(size=count)})
    synthesizer = TabDDPMSynthesizer(detect_metadata(rows), train_steps=1, layers=[8], find_rules=False)
    synthesizer.fit(given(synthesizer, rows))
    assert sample(synthesizer, 200)["id"].is_unique


@pytest.mark.parametrize("filler", ["a1", "1", " ", "1.", "-", "a@", "1 a"])
def test_huge_cells_are_judged_in_one_pass(filler):
    """A pattern that is quadratic would take hours here."""
    cells = [f"{step}{filler * 100_000}{step}x" for step in range(4)]
    assert table_of({"image": cells}).columns["image"]["sdtype"] not in ("numerical", "datetime", "categorical")
