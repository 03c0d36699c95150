"""The country of a table's personal details: by a column of countries, or else by the details themselves."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd

from tabddpm_onnx.core.values.makers import DEFAULT_LOCALE, faker_of

from ..detect.headers import Header

# For each country that Faker has addresses of: its calling code, and its usual locale.
_CALLING = """1:en_US 7:ru_RU 30:el_GR 31:nl_NL 32:nl_BE 33:fr_FR 34:es_ES 36:hu_HU 39:it_IT 40:ro_RO 41:de_CH 43:de_AT
    44:en_GB 45:da_DK 46:sv_SE 47:no_NO 48:pl_PL 49:de_DE 52:es_MX 54:es_AR 55:pt_BR 56:es_CL 57:es_CO 61:en_AU 62:id_ID
    63:en_PH 64:en_NZ 66:th_TH 81:ja_JP 82:ko_KR 84:vi_VN 86:zh_CN 90:tr_TR 91:en_IN 98:fa_IR 351:pt_PT 353:en_IE
    358:fi_FI 380:uk_UA 385:hr_HR 386:sl_SI 420:cs_CZ 421:sk_SK 886:zh_TW 972:he_IL"""
CALLING = dict(each.split(":") for each in _CALLING.split())
LOCALES = {locale[-2:]: locale for locale in CALLING.values()} | {"CA": "en_CA", "UK": "en_GB"}
OTHER_NAMES = {"usa": "US", "united states": "US", "u.s.": "US", "england": "GB", "scotland": "GB", "wales": "GB"}
OTHER_NAMES |= {"great britain": "GB", "eire": "IE", "deutschland": "DE", "österreich": "AT", "schweiz": "CH"}
OTHER_NAMES |= {"españa": "ES", "italia": "IT", "nederland": "NL", "netherlands": "NL", "brasil": "BR", "czechia": "CZ"}
POSTCODES = {r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}": "GB", r"[A-Z]\d[A-Z] ?\d[A-Z]\d": "CA", r"\d{4} ?[A-Z]{2}": "NL"}
NAMES = ("name", "first_name", "last_name")
JUDGED_VALUES, MOSTLY, CLEARLY = 300, 0.5, 1.3


@cache
def _countries() -> dict[str, str]:
    """Their locales, by their names and codes."""
    from faker.providers.date_time import Provider

    names = {name: each.alpha_2_code for each in Provider.countries for name in (each.name, each.alpha_3_code)}
    names |= OTHER_NAMES | {code: code for code in LOCALES}
    return {name.casefold(): LOCALES[code] for name, code in names.items() if code in LOCALES}


def _is_latin(text: str) -> bool:
    return max(filter(str.isalpha, text), default="a") <= "\u024f"


@cache
def _writes_latin(locale: str) -> bool:
    return _is_latin(faker_of(locale).seed_instance(0).name())


def countries_with_addresses() -> list[str]:
    from faker.providers.date_time import Provider

    known = (each for each in Provider.countries if each.alpha_2_code in LOCALES)
    return [each.name for each in known if _writes_latin(LOCALES[each.alpha_2_code])]


@cache
def _words_of(locale: str) -> tuple[set[str], tuple[str, ...]]:
    """Its people's names, and how its streets end or start."""

    def listed(provider: str, start: str) -> set[str]:
        try:
            lists = vars(import_module(f"faker.providers.{provider}.{locale}").Provider)
        except ImportError:
            return set()
        chosen = (
            each for name, each in lists.items() if re.match(start, name) and isinstance(each, tuple | list | dict)
        )
        return {word.casefold() for each in chosen for word in each if isinstance(word, str)}

    streets = listed("address", "street_(suffixes|prefixes)")
    return listed("person", "(first|last)_names"), tuple(each.strip(".") for each in streets if len(each) > 2)


def _marked(text: str, sdtype: str) -> str | None:
    """By a phone's prefix, an IBAN's start, an email's end or a postcode's shape."""
    if sdtype == "phone_number" and (digits := re.match(r"(?:\+|00)(\d+)", text)):
        return next((CALLING[digits[1][:size]] for size in (3, 2, 1) if digits[1][:size] in CALLING), None)
    code = re.search(r"@.*\.(\w\w)$|^([A-Z]{2})\d\d[\dA-Z ]{11,}$", text)
    country = next((each for pattern, each in POSTCODES.items() if re.fullmatch(pattern, text)), None)
    return LOCALES.get(country or (code[1] or code[2]).upper() if country or code else "")  # type: ignore[index]


def _by_details(details: list[tuple[str, list[str]]]) -> str:
    for sdtype, texts in details:
        [(locale, count)] = Counter(_marked(text, sdtype) for text in texts).most_common(1)
        if locale and locale != DEFAULT_LOCALE and count >= MOSTLY * len(texts):
            return locale
    names = [word for sdtype, texts in details if sdtype in NAMES for text in texts for word in text.casefold().split()]
    streets = [
        re.findall(r"[^\W\d]+", text.casefold())
        for sdtype, texts in details
        if sdtype == "street_address"
        for text in texts
    ]
    if not names and not streets:
        return DEFAULT_LOCALE
    scores = {
        locale: sum(map(_words_of(locale)[0].__contains__, names)) / max(1, len(names))
        + sum(any(word.endswith(_words_of(locale)[1]) for word in words) for words in streets) / max(1, len(streets))
        for locale in dict.fromkeys(LOCALES.values())
    }
    best = max(scores, key=scores.__getitem__)
    return (
        best
        if scores[best] >= max(MOSTLY, CLEARLY * scores[DEFAULT_LOCALE]) and len(names) + len(streets) >= 10
        else DEFAULT_LOCALE
    )


def find_places(plain: pd.DataFrame, sdtypes: Mapping[str, str], labels: list[str]) -> dict[str, Any]:
    """As `locale_in` reads them. `sdtypes` are those of the made-up columns, and `labels` the categorical ones."""
    cells = ((sdtype, plain[name].dropna()[:JUDGED_VALUES].map(str).tolist()) for name, sdtype in sdtypes.items())
    details = [(sdtype, texts) for sdtype, texts in cells if texts and sdtype != "sentence"]
    places: dict[str, Any] = {"locale": _by_details(details)}
    written = [text for sdtype, texts in details if sdtype in (*NAMES, "street_address") for text in texts]
    is_latin = sum(map(_is_latin, written)) >= MOSTLY * len(written)
    for name in sorted(labels, key=lambda name: "country" not in Header(name).words):
        counts = plain[name].value_counts()
        found = {label: _countries().get(label.strip().casefold()) for label in counts.index if isinstance(label, str)}
        is_named = Header(name).has(frozenset({"country", "nation", "land", "pays", "pais"}))
        known = {label: each for label, each in found.items() if each and (is_named or len(label) > 3)}
        if known and counts[list(known)].sum() >= counts.sum() * (MOSTLY if not is_named else 0):
            by = {label: locale for label, locale in known.items() if _writes_latin(locale) or not is_latin}
            return places | {"column": name, "by": by}
    return places if _writes_latin(places["locale"]) or not is_latin else {"locale": DEFAULT_LOCALE}
