"""Made-up values that agree within a row: each column of one person is spelled from the same first and last name."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns.column import Column, positions_in
from .generators import Fake
from .makers import locale_in

Names = dict[str, str]  # under "first" and "last"
SLOT = re.compile(r"<\w+>|#")  # in a spelling: one of `slots_of`, or a digit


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


def _spelled(made_up: Any, spellings: list[str], slots: dict[str, str], seed: int) -> Any:
    seed, choice = divmod(seed, len(spellings))
    spelling, digits = spellings[choice], iter(str(seed)[::-1])
    if pd.isna(made_up) or not all(slots[slot] for slot in SLOT.findall(spelling) if slot != "#"):
        return made_up  # a name in another script has no small letters
    _, at, domain = str(made_up).partition("@")
    return SLOT.sub(lambda slot: slots.get(slot[0]) or next(digits, "0"), spelling) + at + domain


def _made_up_names(person: Mapping[str, Any], rows: Any, seeds: NDArray[np.uint64]) -> list[Names]:
    places, countries = person.get("places"), np.full(len(seeds), "", dtype=object)
    if places:
        labels = rows[column] if (column := places.get("column")) in rows else countries
        countries = np.array([locale_in(places, {column: label}) for label in labels], dtype=object)

    def drawn(functions: NDArray[Any], stream: int) -> NDArray[Any]:
        names = np.empty(len(seeds), dtype=object)
        for function, locale in set(zip(functions, countries, strict=True)):
            fake = Fake(person["name"], False, 0, function, {}, [locale] if locale else person["locales"])
            chosen = (functions == function) & (countries == locale)
            names[chosen] = fake.generate(seeds[chosen], np.random.SeedSequence(stream))
        return names

    functions = np.full(len(seeds), "first_name", dtype=object)
    if sex := person["sex"]:
        choices = np.array([*(f"first_name_{each}" for each in sex["sexes"]), "first_name"])
        functions = choices[positions_in(sex["categories"], pd.Series(rows[sex["column"]]))]
    lasts = drawn(np.full(len(seeds), "last_name", dtype=object), 1)
    return [{"first": first, "last": last} for first, last in zip(drawn(functions, 0), lasts, strict=True)]


def agreeing(columns: Iterable[Column], rows: Any, given: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """New values for the columns of people. They follow from their row alone, so a seed decides them too.

    `rows` is a frame or a dict of arrays. `given` marks the user's cells: they stay, and the others follow them.
    """
    people: dict[str, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
    for column in columns:
        if column.person and column.name in rows:
            people[column.person["name"]].append((column.name, column.person))
    result: dict[str, NDArray[Any]] = {}
    for members in people.values():
        cells = np.array([np.asarray(rows[name], dtype=object) for name, _ in members]).T
        is_given = np.array([np.broadcast_to(given.get(name, False), len(cells)) for name, _ in members], dtype=bool).T
        digests = (hashlib.blake2b(ascii(row.tolist()).encode(), digest_size=8).digest() for row in cells)
        seeds = np.frombuffer(b"".join(digests), "<u8")
        for row, names in enumerate(_made_up_names(members[0][1], rows, seeds)):
            for place in np.flatnonzero(is_given[row]):
                names |= names_in(members[place][1]["sdtype"], cells[row, place])
            slots = slots_of(names)
            for place in np.flatnonzero(~is_given[row]):
                cells[row, place] = _spelled(cells[row, place], members[place][1]["spellings"], slots, int(seeds[row]))
        result |= {name: cells[:, place] for place, (name, _) in enumerate(members)}
    return result
