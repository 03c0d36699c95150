"""Recognise people's names and the ways to reach them, by the values as well as the header."""

from __future__ import annotations

import pkgutil
import re
from functools import cache
from importlib import import_module

import pandas as pd

from . import headers
from .headers import Header

JUDGED_VALUES = 500
EMAIL = r"[^@\s]@[^@\s]+\.\w\w"  # searched for: a repeat at its start would be tried from every character
IP_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}"
DIGITS_OF_A_PHONE = r"\+?(?:[\s()./-]*\d){7,15}(?:\s*(?:x|ext\.?)\s*\d+)?"
# Without a header: a country's prefix, a bracketed area code, a trunk zero, or North America's groups.
PHONE = r"\+\d{7,}$|\+\d+[\s(.-]|\(\d{2,5}\)|0\d{1,4}[\s./-]\d|(?:1[\s.-])?\d{3}[\s.-]\d{3}[\s.-]\d{4}"
_STREET_WORD = (
    "st|street|ave?|avenue|rd|road|blvd|boulevard|ln|lane|dr|drive|way|ct|court|pl|place|terrace|close|crescent|"
    "circle|hwy|highway|pkwy|parkway|square|trail|gardens|apt|suite|rue|chemin|calle|avenida|via|viale|rua|ul"
)
STREET = (
    rf"(?i)(?:^|, )\d+\w?,? (?:[\w.'-]+ ){{0,4}}(?:{_STREET_WORD})\b|^(?:{_STREET_WORD})\b\.? \D+\d|^p\.? ?o\.? box \d"
    r"|(?:stra(?:ß|ss)e|str\.|weg|platz|allee|gasse|straat|laan|gatan|vägen|vej|veien) \d+"
)
PARTICLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "jr", "sr", "de", "van", "von", "der", "la", "di", "da", "md"}


@cache
def known_names() -> tuple[set[str], set[str]]:
    """First and last names, from all of Faker's locales."""
    from faker.providers import person

    found: dict[str, set[str]] = {"first": set(), "last": set()}
    for locale in pkgutil.iter_modules(person.__path__):
        for attribute, names in vars(import_module(f"{person.__name__}.{locale.name}").Provider).items():
            part = attribute.partition("_")[0]
            if part in found and "names" in attribute and isinstance(names, tuple | list | dict):
                found[part].update(name.casefold() for name in names if isinstance(name, str))
    return found["first"], found["last"]


def _share(values: pd.Series, pattern: str) -> float:
    expression = re.compile(pattern)
    return sum(expression.search(value) is not None for value in values) / len(values)


@cache
def _known_places() -> set[str]:
    from faker.providers.address.en_US import Provider

    return {place.casefold() for place in (*Provider.countries, *Provider.states)}


def _name_words(value: str) -> list[str]:
    if re.fullmatch("[\u4e00-\u9fff\uac00-\ud7a3]{2,4}", value):
        return [value[0], value[1:]]  # Chinese and Korean names have no space
    return [word for word in re.findall(r"[^\W\d_]{2,}", value.casefold()) if word not in PARTICLES]


def _is_full_name(words: list[str]) -> bool:
    first, last = known_names()
    return len(words) <= 6 and any(
        one in first and other in last
        for place, one in enumerate(words)
        for other in words[:place] + words[place + 1 :]
    )


def name_sdtype(header: Header, values: pd.Series, *, is_near_unique: bool) -> str | None:
    distinct = values.drop_duplicates()[:JUDGED_VALUES]
    if header.has(headers.LOGIN) and header.words[-1] in headers.LOGIN | headers.NAME and len(distinct) > 2:
        return "user_name"
    if _share(distinct, r"^[^\d@/_]{2,80}$") < 0.8 or distinct.str.casefold().isin(_known_places()).mean() > 0.5:
        return None
    if header.has(headers.FIRST_NAME) or header.has(headers.LAST_NAME):
        return "first_name" if header.has(headers.FIRST_NAME) else "last_name"
    names = list(map(_name_words, distinct))
    is_of_people, is_of_names = header.has(headers.PERSON), header.has(headers.NAME)
    is_of_things = header.has(headers.THING | headers.PLACE)
    if is_of_people and is_of_names and not is_of_things:
        return "name"
    if is_of_things and not is_of_people:
        return "name" if len(names) >= 20 and sum(map(_is_full_name, names)) > 0.8 * len(names) else None
    is_suggested = is_of_people or is_of_names
    if len(names) < (2 if is_suggested else 3):
        return None
    first, last = known_names()
    if sum(map(_is_full_name, names)) >= (0.3 if is_suggested else 0.5 if len(names) >= 10 else 0.75) * len(names):
        return "name"
    # Many towns and words are someone's name somewhere, so one word alone needs more proof.
    single = [words[0] for words in names if len(words) == 1]
    counts = {"first_name": sum(word in first for word in single), "last_name": sum(word in last for word in single)}
    kind = max(counts, key=counts.__getitem__)
    fewest, share = (2, 0.4) if is_of_people and len(names) > 2 else (3, 0.6) if is_suggested else (8, 0.85)
    if counts[kind] >= max(fewest, share * len(names)):
        return kind
    return "name" if is_suggested and is_near_unique and _share(distinct, r"^\S+(?: \S+){0,4}$") > 0.8 else None


@cache
def _street_words() -> tuple[set[str], tuple[str, ...]]:
    """From all of Faker's locales: words that stand alone, and those that may end another."""
    from faker.providers import address

    words = set[str]()
    for locale in pkgutil.iter_modules(address.__path__):
        for attribute, listed in vars(import_module(f"{address.__name__}.{locale.name}").Provider).items():
            if re.match("street_(suffixes|prefixes)", attribute) and isinstance(listed, tuple | list | dict):
                words.update(each.strip(". ").casefold() for each in listed if isinstance(each, str))
    return {each for each in words if len(each) > 2}, ("ring", "str", "vei", "katu", "tie", "stien", "pad", "dreef")


def _is_street(distinct: pd.Series) -> bool:
    """A house's number at either end, and a word for a street."""

    def is_like(text: str) -> bool:
        alone, endings = _street_words()
        words = re.findall(r"[^\W\d]+", text.casefold())
        return len(words) < 9 and any(word in alone or word.endswith(endings) for word in words)

    numbered = distinct[distinct.str.match(r"\d{1,5}\w?,? \D{6}|\D{6,60} \d{1,4}\S{0,3}$")]
    is_numbered = len(numbered) >= max(5, len(distinct) / 2) and numbered.str.extract(r"(\d+)")[0].nunique() > 4
    return _share(distinct, STREET) >= 0.4 or (is_numbered and sum(map(is_like, numbered)) >= 0.7 * len(distinct))


def contact_sdtype(header: Header, values: pd.Series) -> str | None:
    """An email, a phone number or an address. `values` are text, and not null."""
    distinct = values.drop_duplicates()[:JUDGED_VALUES]
    if _share(distinct, EMAIL) >= (0.1 if header.has(headers.EMAIL) else 0.5):
        return "email"
    if _share(distinct, f"^{IP_ADDRESS}$") >= 0.9 and len(distinct) >= 5 and "version" not in header.words:
        return "ipv4_address"
    if header.has(headers.PHONE):
        if _share(distinct, f"^{DIGITS_OF_A_PHONE}$") >= 0.5 and not header.has(headers.MEASURE):
            return "phone_number"
    elif not header.names_an_id and _share(distinct, rf"^(?=(?:\D*\d){{9}})(?={DIGITS_OF_A_PHONE}$)(?:{PHONE})") >= 0.5:
        return "phone_number"
    is_named = header.has(headers.ADDRESS) and _share(distinct, r"(?s)^(?=.*\d)(?=.*[^\W\d]{3}).{8}") >= 0.4
    return "street_address" if (is_named and not header.names_an_id) or _is_street(distinct) else None
