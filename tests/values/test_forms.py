"""Personal details, ids and structured cells keep their look."""

import base64
import io
import json
import re
from random import Random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from faker import Faker
from faker.providers.person import de_DE, fr_FR
from PIL import Image

import sdv_tabddpm
from helpers import Fitted, rng
from sdv_tabddpm.table.crowd import Crowd
from sdv_tabddpm.values.columns import TableValues
from tabddpm_onnx.core.values.ids import CHECKS, luhn_digit
from tabddpm_onnx.core.values.makers import maker_of

pytestmark = pytest.mark.xdist_group("forms")
QUICK = {"train_steps": 5, "layers": [16], "timesteps": 4, "find_rules": False, "seed": 0, "quiet": True}
ROWS = 300


def test_check_digits_of_known_numbers():
    assert luhn_digit("7992739871") == "3"
    assert CHECKS["iban"]("GB00WEST12345698765432") == "GB82WEST12345698765432"
    assert CHECKS["iban"]("DE00 3704 0044 0532 0130 00") == "DE89 3704 0044 0532 0130 00"


def accounts():
    random, fakers = rng(), {name: Faker(locale) for name, locale in (("Germany", "de_DE"), ("France", "fr_FR"))}
    for faker in fakers.values():
        faker.seed_instance(0)
    countries = random.choice(list(fakers), ROWS)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 1000, ROWS), "D")
    numbers = random.choice(np.arange(10_000, 99_999), ROWS, replace=False)
    return pd.DataFrame(
        {
            "row_no": random.integers(1, 6, ROWS).cumsum() + 5000,
            "contract_id": [f"CT-{day.year}-{number}" for day, number in zip(opened, numbers, strict=True)],
            "opened": opened,
            "country": countries,
            "last_name": [fakers[each].last_name() for each in countries],
            "iban": [fakers["Germany"].iban() for _ in countries],
            "card": [fakers["Germany"].credit_card_number("visa16") for _ in countries],
            "settings": [
                json.dumps({"theme": "dark" if n % 3 else "light", "limit": int(n), "email": f"u{n}@real.org"})
                for n in numbers
            ],
            "link": [f"https://shop.example.com/items/{n}?ref=mail" for n in numbers],
            "place": [f"({48 + random.random():.4f}, {11 + random.random():.4f})" for _ in numbers],
        }
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return Fitted(real := accounts(), sdv_tabddpm.fit(real, **QUICK), tmp_path_factory.mktemp("forms"))


def test_ids_keep_their_look(fitted, side):
    rows = fitted.sample(side, ROWS)
    assert rows["row_no"].diff()[1:].between(1, 6).all()
    assert rows["row_no"].diff().mean() == pytest.approx(3, abs=0.5)
    assert rows["contract_id"].is_unique
    parts = rows["contract_id"].str.extract(r"^CT-(\d{4})-(\d{5,})$").astype(int)
    assert parts[0].tolist() == rows["opened"].dt.year.tolist()
    assert abs(parts[1].corr(pd.Series(range(ROWS)))) < 0.3
    for name, check, form in ("iban", "iban", r"DE\d{20}"), ("card", "luhn", r"4\d{15}"):
        assert all(re.fullmatch(form, each) and CHECKS[check](each) == each for each in rows[name])
        assert not rows[name].isin(fitted.real[name]).any()


def test_names_follow_their_rows_country(fitted, side):
    rows = fitted.sample(side, ROWS)
    for country, provider in ("Germany", de_DE), ("France", fr_FR):
        assert rows["last_name"][rows["country"] == country].isin(provider.Provider.last_names).mean() > 0.95


def test_json_links_and_points_keep_their_form(fitted, side):
    rows = fitted.sample(side, ROWS)
    fields = pd.DataFrame(map(json.loads, rows["settings"]))
    assert list(fields) == ["theme", "limit", "email"]
    assert (fields["theme"] == "dark").mean() == pytest.approx(2 / 3, abs=0.12)
    assert fields["limit"].between(10_000, 99_999).all()
    assert fields["email"].str.fullmatch(r"\S+@example\.\w+").all()
    assert rows["link"].str.fullmatch(r"https://shop\.example\.com/items/\d{5}\?ref=mail").all()
    assert rows["place"].str.fullmatch(r"\(48\.\d{4}, 11\.\d{4}\)").all()
    assert rows["place"].isin(fitted.real["place"]).mean() < 0.02


def made(values, sdtype="word", locale=None):
    table = TableValues(pd.DataFrame({"cell": values}), {"cell": sdtype}, Crowd.of(len(values)), locale)
    maker, luck = maker_of(table.maker("cell", is_detected=True)), Random(0).random
    return [maker.make(luck, {}) for _ in range(50)]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"])
def test_a_picture_becomes_a_blank_one_of_its_format(format):
    def picture(seed):
        Image.fromarray(rng(seed).integers(0, 255, (4, 4, 3), np.uint8)).save(file := io.BytesIO(), format)
        return file.getvalue()

    real = [picture(seed) for seed in range(10)]
    in_hex, in_base64 = made([each.hex() for each in real]), made([base64.b64encode(each).decode() for each in real])
    assert len(set(in_hex)) == len(set(in_base64)) == 50
    for blank in made(real)[0], bytes.fromhex(in_hex[0]), base64.b64decode(in_base64[0], validate=True):
        with Image.open(io.BytesIO(blank)) as image:
            assert (image.format, len(image.convert("RGB").getcolors())) == (format, 1)


def test_a_list_keeps_its_items_and_their_separator():
    random, tags = rng(), ["red", "green", "blue", "large", "small", "new"]
    lists = [
        each.split("|")
        for each in made(["|".join(random.choice(tags, random.integers(1, 5), False)) for _ in range(200)])
    ]
    assert {item for each in lists for item in each} == set(tags)
    assert all(len(set(each)) == len(each) <= 4 for each in lists)


def test_parts_that_have_their_places_are_no_list():
    agents = [f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/{each}.0" for each in range(100, 200)]
    assert all(each.startswith("Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/") for each in made(agents))


def test_the_country_is_told_by_the_values_unless_one_is_chosen():
    faker = Faker("de_DE")
    faker.seed_instance(0)
    names = [faker.last_name() for _ in range(100)]
    assert set(made(names, "last_name")) <= set(de_DE.Provider.last_names)
    assert set(made(names, "last_name", "fr_FR")) <= set(fr_FR.Provider.last_names)
    with pytest.raises(ValueError, match="such as de_DE, not 'German'"):
        sdv_tabddpm.fit(pd.DataFrame({"name": names}), locale="German")


def test_two_tables_share_no_made_up_values():
    phones = [f"+1 555 01{each:02} 12{each:02}" for each in range(40)]
    tables = {
        name: pd.DataFrame({"phone": phones, "age": rng().integers(20, 60, 40)}) for name in ("staff", "customers")
    }
    copy = sdv_tabddpm.synthesize(tables, **QUICK)
    assert set(copy["staff"]["phone"]).isdisjoint(copy["customers"]["phone"])


def test_a_file_keeps_its_separator_cents_and_number_formats(tmp_path):
    amounts = rng().integers(100, 9999, 60) / 100
    (tmp_path / "real.csv").write_text(
        "shop;amount\n" + "".join(f"a;{each:.2f}\n".replace(".", ",") for each in amounts)
    )
    sdv_tabddpm.synthesize(tmp_path / "real.csv", tmp_path / "copy.csv", **QUICK)
    assert re.fullmatch(r"shop;amount\s+(a;\d+,\d\d\s+){60}", (tmp_path / "copy.csv").read_text())

    book, money = openpyxl.Workbook(), '#,##0.00 "€"'
    book.active.append(["amount"])
    for row, amount in enumerate(amounts, start=2):
        book.active.cell(row, 1, amount).number_format = money
    book.save(tmp_path / "real.xlsx")
    sdv_tabddpm.synthesize(tmp_path / "real.xlsx", tmp_path / "copy.xlsx", **QUICK)
    assert {cell.number_format for cell in openpyxl.load_workbook(tmp_path / "copy.xlsx").active["A"][1:]} == {money}


@pytest.mark.parametrize(("odd", "is_kept"), [([5.00001] * 60, True), ([5.00001, 3.20002], False)], ids=["cap", "dust"])
def test_stray_decimals_are_rounded_unless_they_are_common(odd, is_kept):
    amounts = np.append(rng().integers(100, 500, 1000) / 100, odd)
    rows = sdv_tabddpm.synthesize(pd.DataFrame({"amount": amounts}), **QUICK)["amount"]
    assert (rows == 5.00001).any() == is_kept
    assert is_kept or rows.equals(rows.round(2))
