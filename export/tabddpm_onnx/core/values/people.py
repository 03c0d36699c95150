"""Made-up values that agree within a row: each column of one person is spelled from the same first and last name."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns.column import Column, object_array, positions_in
from .generators import Fake
from .lexicon import Lexicon
from .luck import Bits, scramble, seeds_of, streams
from .makers import by_locale

Names = dict[str, str]  # under "first" and "last"
SLOT = re.compile(r"<\w+>|#")  # in a spelling: one of `slots_of`, or a digit
DIGITS = object_array(list("0123456789"))


def names_in(sdtype: str, value: Any) -> Names:
    """What a cell says of its person."""
    if not isinstance(value, str) or not value.strip():
        return {}
    if sdtype in ("first_name", "last_name"):
        return {sdtype.removesuffix("_name"): value.strip()}
    words = " ".join(reversed(value.split(","))).split()  # "Smith, Ann" too
    return {"first": words[0], "last": words[-1]} if sdtype == "name" and len(words) > 1 else {}


def slots_of(names: Names) -> dict[str, str]:
    """The forms that the names take in a cell. Small letters are for addresses, so they are ASCII."""
    slots: dict[str, str] = {}
    for part, name in names.items():
        usual = name.title() if name.isupper() or name.islower() else name
        small = re.sub("[^a-z]", "", unicodedata.normalize("NFKD", name.casefold()))
        forms = {part.title(): usual, part.upper(): name.upper(), part: small}
        slots |= {f"<{form}>": text for form, text in forms.items()}
        slots |= {f"<{part[0].upper()}>": usual[:1], f"<{part[0]}>": small[:1]}
    return slots


@lru_cache(maxsize=2**16)
def _slots_of_one(part: str, name: str) -> dict[str, str]:
    return slots_of({part: name})


def _slots(names: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """`slots_of`, for many people."""
    slots: dict[str, NDArray[Any]] = {}
    for part, values in names.items():
        codes, distinct = pd.factorize(values)
        forms = [_slots_of_one(part, name) for name in distinct]
        slots |= {slot: object_array([each[slot] for each in forms])[codes] for slot in _slots_of_one(part, "")}
    return slots


def _spelled(made_up: NDArray[Any], spelling: str, slots: Mapping[str, NDArray[Any]], seeds: Bits) -> NDArray[Any]:
    texts, gaps = SLOT.split(spelling), SLOT.findall(spelling)
    spelled, is_whole = np.full(len(seeds), texts[0], dtype=object), pd.notna(made_up)
    for gap, text, stream in zip(gaps, texts[1:], streams(len(gaps)), strict=True):
        filling = DIGITS[scramble(seeds, stream) % np.uint64(10)] if gap == "#" else slots[gap]
        spelled, is_whole = spelled + filling + text, is_whole & (filling != "")  # another script has no small letters
    domains = object_array([text[text.find("@") :] if "@" in text else "" for text in map(str, made_up)])
    return np.where(is_whole, spelled + domains, made_up)


def name_functions(person: Mapping[str, Any]) -> list[str]:
    """Faker's, for a first name of each sex and then of an unknown one."""
    return [*(f"first_name_{each}" for each in (person["sex"] or {}).get("sexes", ())), "first_name"]


def _made_up_names(person: Mapping[str, Any], rows: Any, seeds: Bits, lexicon: Lexicon) -> dict[str, NDArray[Any]]:
    functions, sexes = name_functions(person), np.full(len(seeds), -1)
    if sex := person["sex"]:
        sexes = positions_in(sex["categories"], pd.Series(rows[sex["column"]]))
    names = {part: np.empty(len(seeds), dtype=object) for part in ("first", "last")}
    groups = by_locale(person["places"], rows, len(seeds)) if person.get("places") else {"": np.arange(len(seeds))}
    for locale, own in groups.items():
        draws = [("first", functions[each], own[sexes[own] == each]) for each in np.unique(sexes[own])]
        for part, function, chosen in [*draws, ("last", "last_name", own)]:
            fake = Fake(
                person["name"], False, 0, function, {}, [locale] if locale else person["locales"], lexicon=lexicon
            )
            names[part][chosen] = fake.generate(seeds[chosen], np.random.SeedSequence(int(part == "last")))
    return names


def agreeing(
    columns: Iterable[Column], rows: Any, given: Mapping[str, Any], lexicon: Lexicon
) -> dict[str, NDArray[Any]]:
    """New values for the columns of people. They follow from their row alone, so a seed decides them too.

    `rows` is a frame or a dict of arrays. `given` marks the user's cells: they stay, and the others follow them.
    """
    people: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for column in columns:
        if column.person and column.name in rows:
            people[column.person["name"]][column.name] = column.person
    result: dict[str, NDArray[Any]] = {}
    for members in people.values():
        cells = {name: np.array(rows[name], dtype=object) for name in members}
        seeds = reduce(scramble, map(seeds_of, cells.values()))
        is_given = {name: np.broadcast_to(given.get(name, False), len(seeds)) for name in members}
        names = _made_up_names(next(iter(members.values())), rows, seeds, lexicon)
        for name, person in members.items():
            for row in np.flatnonzero(is_given[name]):
                for part, text in names_in(person["sdtype"], cells[name][row]).items():
                    names[part][row] = text
        slots = _slots(names)
        for name, person in members.items():
            codes, spellings = pd.factorize(object_array(person["spellings"]))
            chosen = codes[seeds % np.uint64(len(codes))]
            for place, spelling in enumerate(spellings):
                own = np.flatnonzero((chosen == place) & ~is_given[name])
                used = {slot: values[own] for slot, values in slots.items() if slot in spelling}
                cells[name][own] = _spelled(cells[name][own], spelling, used, seeds[own])
        result |= cells
    return result
