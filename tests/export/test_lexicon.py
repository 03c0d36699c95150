"""An export's names and addresses, which need no Faker."""

import re
import uuid

import numpy as np
import pandas as pd
import pytest
from faker import Faker
from faker.providers.person import de_DE, en_US, fr_FR, ru_RU

import sdv_tabddpm
from helpers import rng, run_python
from sdv_tabddpm.storage.lexicon import with_lexicon
from tabddpm_onnx.core.values.lexicon import Lexicon


def drawn(function, locale, count=3000):
    fake = {"kind": "fake", "parameters": {"function": function, "locales": [locale], "arguments": {}}}
    lexicon = Lexicon(**with_lexicon({"generators": [fake], "columns": []})["lexicon"])
    return pd.Series(lexicon.draw(function, locale, np.arange(count, dtype=np.uint64)), dtype=object)


def shape(text):
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "9", text))


@pytest.mark.parametrize(
    ("function", "locale"),
    [
        *(("name", "ja_JP"), ("email", "de_DE"), ("user_name", "en_US"), ("street_address", "de_DE")),
        *(("phone_number", "fr_FR"), ("postcode", "en_GB"), ("postcode", "pl_PL"), ("phone_number", "it_IT")),
    ],
)
def test_values_have_fakers_shapes_and_about_its_variety(function, locale):
    (faker := Faker(locale)).seed_instance(1)
    made, fakers = drawn(function, locale), pd.Series([getattr(faker, function)() for _ in range(3000)])
    assert made.map(shape).isin(set(fakers.map(shape))).mean() > 0.95
    assert made.nunique() > 0.8 * fakers.nunique()
    assert made.map(str.islower).mean() == pytest.approx(fakers.map(str.islower).mean(), abs=0.02)


def test_a_name_is_as_common_as_faker_has_it():
    weights = en_US.Provider.last_names
    share = (drawn("last_name", "en_US", 50_000) == "Smith").mean()
    assert share == pytest.approx(weights["Smith"] / sum(weights.values()), rel=0.15)


def test_the_parts_of_a_name_keep_one_gender():
    words, lists = drawn("name", "ru_RU").str.split(), ru_RU.Provider
    women, men = (
        words.map(set(one).difference(other).intersection).astype(bool)
        for one, other in [
            (lists.first_names_female, [*lists.first_names_male, *lists.last_names_male]),
            (lists.middle_names_male, [*lists.last_names_female, *lists.last_names_male]),
        ]
    )
    assert min(women.mean(), men.mean()) > 0.3
    assert not (women & men).any()


def test_uuids_are_valid_and_distinct():
    made = drawn("uuid4", "en_US")
    assert made.is_unique
    assert {(each.version, each.variant) for each in map(uuid.UUID, made)} == {(4, uuid.RFC_4122)}


def test_an_export_gives_each_countrys_people_without_faker(tmp_path):
    fakers = {"Germany": Faker("de_DE"), "France": Faker("fr_FR")}
    for faker in fakers.values():
        faker.seed_instance(0)
    real = pd.DataFrame({"country": rng().choice(list(fakers), 300)})
    sdtypes = {name: name for name in ("first_name", "last_name", "street_address", "phone_number", "email")}
    real = real.assign(**{name: [getattr(fakers[each], name)() for each in real["country"]] for name in sdtypes})
    real["email"] = (real["first_name"] + "." + real["last_name"] + "@example.com").str.lower()
    real["extra"] = ['{"email": "' + each + '"}' for each in real["email"]]
    options = {"train_steps": 5, "layers": [16], "timesteps": 4, "seed": 0, "quiet": True}
    sdv_tabddpm.fit(real, type=sdtypes, person=False, **options).export_onnx(tmp_path / "model.onnx")
    code = """sys.modules["faker"] = None
from tabddpm_onnx import Sampler
Sampler("model.onnx").sample(400, seed=0).to_csv("copy.csv")"""
    run_python(code, cwd=tmp_path)
    rows = pd.read_csv(tmp_path / "copy.csv", dtype=str)
    for country, lists in ("Germany", de_DE.Provider), ("France", fr_FR.Provider):
        assert rows["last_name"][rows["country"] == country].isin(lists.last_names).all()
    plain = rows[(rows["first_name"] + rows["last_name"]).str.fullmatch("[A-Za-z]+")]
    assert (plain["email"].str.split("@").str[0] == (plain["first_name"] + "." + plain["last_name"]).str.lower()).all()
    assert rows["extra"].str.contains("@").all()
    assert rows["street_address"].nunique() > 390
