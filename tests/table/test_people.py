"""Made-up values agree within a row where the real ones do, whatever the columns are called."""

import json

import pandas as pd
import pytest
from faker.providers.person.en_US import Provider

from helpers import Fitted, fit, rng
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.people import with_people
from sdv_tabddpm.table.preparation import prepare

FEMALE, MALE = list(Provider.first_names_female), list(Provider.first_names_male)
SDTYPES = {"a": "first_name", "b": "last_name", "c": "name", "d": "email", "e": "name", "f": "email", "g": "email"}

pytestmark = pytest.mark.xdist_group("people")


def customers(count=200):
    """`e` and `f` are another person's, and `g` is nobody's."""
    random = rng()
    sex = random.choice([1, 2], count)
    first = pd.Series([random.choice(FEMALE if each == 1 else MALE) for each in sex])
    last, others = (pd.Series(random.choice(list(Provider.last_names), count)) for _ in range(2))
    agent = pd.Series(random.choice(MALE, count))
    numbers = pd.Series(random.integers(10, 99, count)).astype(str)
    return pd.DataFrame(
        {
            "a": first,
            "b": last,
            "c": last.str.upper() + ", " + first,
            "d": ((first + "." + last).str.lower() + "@real.example").mask(random.random(count) < 0.2),
            "e": agent + " " + others,
            "f": (agent.str[0] + others).str.lower() + numbers + "@real.example",
            "g": "desk" + numbers + "@real.example",
            "h": random.choice(["x", "y"], count),
            "i": sex,
        }
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return Fitted(real := customers(), fit(real, SDTYPES | {"i": "categorical"}), tmp_path_factory.mktemp("people"))


def assert_agree(rows):
    assert rows["c"].equals(rows["b"].str.upper() + ", " + rows["a"])
    mailed = rows.dropna(subset="d")
    assert mailed["d"].str.split("@").str[0].equals((mailed["a"] + "." + mailed["b"]).str.lower())
    assert rows["a"][rows["i"] == 1].isin(FEMALE).all()
    assert rows["a"][rows["i"] == 2].isin(MALE).all()


def test_each_person_agrees_with_themselves_alone(fitted, side):
    assert_agree(rows := fitted.sample(side, 200))
    assert rows.dtypes.equals(fitted.real.dtypes)
    assert 0.05 < rows["d"].isna().mean() < 0.5
    assert rows["d"].dropna().str.contains(r"@example\.").all()
    agent = rows["e"].str.lower().str.split()
    assert rows["f"].str.replace(r"\d\d@.*", "", regex=True).equals(agent.str[0].str[0] + agent.str[1])
    assert (agent.str[1] == rows["b"].str.lower()).mean() < 0.1
    assert rows["c"].nunique() > 190
    assert rows.equals(fitted.sample(side, 200))


def test_a_seeded_row_has_one_person_however_it_is_drawn(fitted):
    assert fitted.sampler.sample(5, seed=0, start=7).equals(fitted.sample("export", 12)[7:].reset_index(drop=True))


def test_given_names_stay_and_are_followed(fitted, side):
    real = fitted.real.head(40)
    for given in (["i"], ["c", "i"], ["a", "i"]):
        assert_agree(rows := fitted.complete(side, real[given]))
        assert rows[given].equals(real[given])
    holes = real.assign(c=None, b=real["b"].mask(real.index % 2 == 0), d=None, a=real["a"].mask(real.index % 3 == 0))
    assert_agree(rows := fitted.impute(side, holes))
    assert rows.notna().all(axis=None)
    assert rows.mask(holes.isna()).fillna("").equals(holes.fillna(""))


def people_of(real, locales=("en_US",)):
    declared = {name: Declared("generated" if name in SDTYPES else "category") for name in real}
    prepared = prepare(real, declared)
    columns = with_people(prepared.plain, prepared.columns, {name: SDTYPES.get(name) for name in real}, list(locales))
    return {name: column.person for name, column in columns.items() if column.person}


def test_only_patterns_are_stored_and_chance_makes_none():
    real = customers()
    people = people_of(real, ["ja_JP", "de_DE"])
    assert {name: each["name"] for name, each in people.items()} == dict(zip("abcdef", "aaaaee", strict=True))
    assert (set(people["f"]["spellings"]), people["f"]["sex"]) == ({"<f><last>##"}, None)
    assert not [name for name in [*real["a"], *real["b"], "real.example"] if name in json.dumps(people)]
    assert people_of(real[["a", "i"]])["a"]["sex"]["column"] == "i"
    assert not people_of(pd.DataFrame({name: rng(seed).permutation(real[name]) for seed, name in enumerate(real)}))
