"""Find the made-up columns that speak of one person, how each spells the names, and the column that gives the sex."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from faker import Factory

from tabddpm_onnx.core.columns.column import Column, positions_in
from tabddpm_onnx.core.values.people import SLOT, Names, names_in, slots_of

SDTYPES = ("first_name", "last_name", "name", "user_name", "email", "safe_email", "free_email", "company_email")
ROWS, COLUMNS = 300, 24  # the most that are looked at
SPELLINGS = 20  # kept for a column, each as often as its share
MIN_ROWS = 8  # that must show a spelling, or a category's sex
MAX_SEXES = 8  # categories of a column that gives the sex, as titles do too


def _spelling(value: Any, names: Names) -> str | None:
    """The cell with slots for its names and digits; None if any other letter is left, so that none is ever stored."""
    slots = {text: slot for slot, text in reversed(slots_of(names).items()) if text}
    if not isinstance(value, str) or not slots:
        return None
    texts = "|".join(map(re.escape, sorted(slots, key=len, reverse=True)))
    spelling = re.sub(rf"{texts}|\d", lambda found: slots.get(found[0], "#"), value.partition("@")[0].strip())
    is_bare = "<" in spelling and re.fullmatch(r"[ .,_+-]*", SLOT.sub("", spelling)) and "<" not in value
    return spelling if is_bare else None


def _spellings(values: pd.Series, people: list[Names]) -> list[str]:
    """Empty unless most cells are spelled from these people's names."""
    pairs = [(value, names) for value, names in zip(values, people, strict=True) if names and pd.notna(value)]
    found = Counter(filter(None, itertools.starmap(_spelling, pairs)))
    if found.total() < max(MIN_ROWS, len(pairs) / 2):
        return []
    return [each for each, count in found.most_common() for _ in range(round(SPELLINGS * count / found.total()))]


def _sex(people: list[Names], rows: pd.DataFrame, columns: Mapping[str, Column], locales: list[str]) -> Any:
    """The column whose categories part the real first names as Faker's lists of them do."""
    providers = [Factory.create(locale, ["faker.providers.person"]).providers[0] for locale in {*locales, "en_US"}]
    female, male = (
        {name.casefold() for each in providers for name in getattr(each, f"first_names_{sex}", ())}
        for sex in ("female", "male")
    )
    firsts = [names.get("first", "").casefold() for names in people]
    is_female = pd.Series([name in female for name in firsts])[[(name in female) != (name in male) for name in firsts]]
    best, most = None, len(is_female) / 2
    for name, column in columns.items():
        if not column.categories or len(column.categories) > MAX_SEXES:
            continue
        groups = is_female.groupby(positions_in(column.categories, rows[name])[is_female.index]).agg(["mean", "size"])
        clear = groups[(groups["size"] >= MIN_ROWS) & ((groups["mean"] - 0.5).abs() >= 0.4)]
        sexes = ["female" if share > 0.5 else "male" for share in clear["mean"]]
        if len(set(sexes)) == 2 and clear["size"].sum() > most:
            categories = [column.categories[position] for position in clear.index]
            best, most = {"column": name, "categories": categories, "sexes": sexes}, clear["size"].sum()
    return best


def with_people(
    plain: pd.DataFrame, columns: dict[str, Column], sdtypes: Mapping[str, str | None], locales: list[str]
) -> dict[str, Column]:
    """`sdtypes` are those of the columns that may be spelled anew."""
    free = {
        name: str(sdtype) for name, sdtype in sdtypes.items() if sdtype in SDTYPES and columns[name].kind == "generated"
    }
    free = dict(itertools.islice(free.items(), COLUMNS))
    first, last, full = ([name for name in free if free[name] == sdtype] for sdtype in SDTYPES[:3])
    rows, found = plain.iloc[:: max(1, len(plain) // ROWS)], {}
    # A first name on its own comes last: it has only a sex to agree with.
    for sources in [*itertools.product(first, last), *([name] for name in full + first)]:
        if not set(sources) <= free.keys():
            continue
        cells = zip(*([names_in(free[name], value) for value in rows[name]] for name in sources), strict=True)
        people = [{part: text for names in row for part, text in names.items()} for row in cells]
        spelled = {name: spellings for name in free if (spellings := _spellings(rows[name], people))}
        is_tied = len(spelled) > len(sources) and set(sources) <= spelled.keys()
        if len(sources) > 1 and not (is_tied and _uses_both(spelled, sources)):
            continue
        sex = _sex(people, rows, columns, locales) if sources[0] in spelled else None
        for name, spellings in spelled.items() if is_tied or sex else ():
            person = {
                "name": sources[0],
                "locales": locales,
                "sex": sex,
                "sdtype": free.pop(name),
                "spellings": spellings,
            }
            found[name] = replace(columns[name], person=person)
    return columns | found


def _uses_both(spelled: Mapping[str, list[str]], sources: Any) -> bool:
    """Whether some column ties the first name to this last name, and not to another person's."""
    usual = [spellings[0].lower() for name, spellings in spelled.items() if name not in sources]
    return any("<f" in spelling and "<l" in spelling for spelling in usual)
