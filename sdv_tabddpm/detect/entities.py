"""Find the people, events and things that repeat in one table. docs/people.md explains the search."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Key
from tabddpm_onnx.core.flat.plan import PREFIX_AND_NUMBER

from ..schema.dataset import ColumnEntry
from ..schema.entities import NOBODY, Entities, Entity, combined
from ..table.crowd import COMMON
from ..table.guards import TableError
from . import headers, keyless
from .columns import CODE, MANY_IDS, MANY_LABELS, UUID, Evidence, as_id, made_up, numbered_names, stand_in
from .headers import Header
from .series import find_order, find_series
from .twins import Cells, Twins

Person = Hashable | Literal[False] | None  # a column, no entities at all, or whichever are found
IDS = ("id", "uuid4", "email", "user_name", "ssn", "iban", "phone_number", "credit_card_number")  # the best key first
REPEATED = 0.1  # of the rows share their id with another. With fewer, they are as good as independent
ENOUGH_PEOPLE = 30  # fewer are rather the staff who serve the people
ALIKE = 0.5
MOST_PREFIXES = 32
MOST_KEYLESS = 4
MOST_NUMBERED = 999_999


@dataclass(eq=False)
class _Candidate:
    key: Key
    twins: Twins
    is_keyless: bool = False
    decided: set[str] = field(default_factory=set)

    @property
    def is_optional(self) -> bool:
        return bool((self.twins.groups == NOBODY).mean() > 0.5)

    def lies_within(self, other: _Candidate) -> bool:
        return self is not other and self.decided >= set(other.key) and not other.is_optional


def _candidate(cells: Cells, key: Key, *, is_keyless: bool = False) -> _Candidate:
    twins = Twins(combined([cells.codes[name] for name in key]))
    return _Candidate(
        key, twins, is_keyless, {*key, *(name for name, each in cells.codes.items() if twins.agree_on(each))}
    )


def _is_of_people(cells: Cells, name: str) -> bool:
    header = Header(name)
    is_named = header.names_an_id or header.has(headers.NAME) or (header.words or [""])[-1] in headers.PERSON
    is_detail = cells.is_made_up(name) and cells.sdtype(name) not in ("id", "uuid4", *keyless.NOT_OF_PEOPLE)
    return is_detail or (is_named and header.has(headers.HOLDER) and not header.has(headers.THING))


def _is_key(cells: Cells, name: str, twins: Twins) -> bool:
    """An id needs no more than to repeat. A label, which may be a mere kind, must be of people or of events."""
    sdtype, header = cells.sdtype(name), Header(name)
    if twins.share < REPEATED or twins.count < COMMON or sdtype in ("datetime", "boolean"):
        return False
    if sdtype in IDS or (cells.is_made_up(name) and header.names_an_id):
        return True
    is_id = header.names_an_id and not header.has(headers.THING | headers.PLACE | headers.POSTCODE)
    is_many, is_text = twins.count > MANY_LABELS, cells.frame[name].dtype.kind not in "iufb"
    if not cells.is_made_up(name):
        if not is_many or not (is_id or is_text):
            return False
        if _is_of_people(cells, name):
            return True
        decided = [each for each, codes in cells.codes.items() if each != name and twins.agree_on(codes)]
        is_long_list = header.has(headers.ID) and twins.count > (ENOUGH_PEOPLE if decided else MANY_IDS)
        return is_id and (is_long_list or any(cells.sdtype(each) in ("datetime", *IDS) for each in decided))
    # Namesakes, and people with one job title, are not one person.
    bits = sum(twins.bits(codes) for other, codes in cells.codes.items() if other != name and twins.agree_on(codes))
    is_alone_enough = twins.share >= 0.5 and _is_of_people(cells, name)
    is_usual = sdtype in ("name", "unknown", "word", "sentence", "company") and twins.sizes.sum() > len(cells.frame) / 2
    return bool(is_usual and (bits >= 2 or is_alone_enough))


def _keyed(cells: Cells, person: str | None) -> list[_Candidate]:
    def rank(name: str) -> tuple[bool, int]:
        return name != person, IDS.index(cells.sdtype(name)) if cells.sdtype(name) in IDS else len(IDS)

    found: list[_Candidate] = []
    for name in sorted(cells.entries, key=rank):
        if name == person or _is_key(cells, name, Twins(cells.codes[name])):
            new = _candidate(cells, (name,))
            is_same = (new.decided >= set(each.key) and name in each.decided for each in found)
            found += [] if any(is_same) else [new]
    return found


def _around(cells: Cells, inner: _Candidate, found: list[_Candidate]) -> Key | None:
    """The people of an entity that is none, such as an order, and that lies within no other."""
    if (
        any(map(inner.lies_within, found))
        or _is_of_people(cells, inner.key[0])
        or Header(inner.key[0]).has(headers.THING)
    ):
        return None
    names = [name for name in cells.entries if name in inner.decided - {inner.key[0]}]
    return keyless.Search(cells, inner.twins.firsts, names, {}).best()


def _beside(cells: Cells, found: list[_Candidate]) -> Key | None:
    """Among the columns that no entity has."""
    known = {f"#{place}": each for place, each in enumerate(found) if not each.is_optional}
    names = [name for name in cells.entries if not any(name in each.decided for each in known.values())]
    groups = {name: each.twins.groups for name, each in known.items()}
    key = keyless.Search(cells, np.arange(len(cells.frame)), names, groups).best()
    return key and tuple(column for name in key for column in (known[name].key if name in known else [name]))


def _with_keyless(cells: Cells, found: list[_Candidate], person: str | None) -> list[_Candidate]:
    found, looked_around = list(found), 0
    for _ in range(MOST_KEYLESS):
        inner, looked_around = [] if person else found[looked_around:], len(found)
        keys = [key for each in inner if (key := _around(cells, each, found))]
        if not (keys := keys or list(filter(None, [_beside(cells, found)]))):
            break
        found += [_candidate(cells, key, is_keyless=True) for key in keys]
    return found


def _owners(cells: Cells, found: list[_Candidate]) -> dict[str, _Candidate]:
    """A column belongs to the outermost entity that decides it. One that most rows lack has only what they lack too."""
    owners = {each.key[0]: each for each in found if not each.is_keyless}
    for name, codes in cells.codes.items():
        options = [each for each in found if name in each.decided]
        options = [
            each for each in options if not each.is_optional or (codes[each.twins.groups == NOBODY] == NOBODY).all()
        ]
        outermost = [each for each in options if not any(map(each.lies_within, options))] or options
        if outermost and name not in owners:
            owners[name] = min(
                outermost, key=lambda each: (each.is_optional, round(each.twins.differences(codes)[0], 2))
            )
    return owners


def _prefixes(ids: pd.Series) -> list[str]:
    """If there are a few, and each is common. `ids` are distinct."""
    counts = ids.str.extract(PREFIX_AND_NUMBER)[0].value_counts()
    common = counts[counts >= COMMON]
    return common.index.tolist() if 1 < len(common) <= MOST_PREFIXES and common.sum() >= 0.9 * len(ids) else []


def _made_up_id(cells: Cells, name: str, twins: Twins, *, is_chosen: bool) -> tuple[ColumnEntry, list[str]]:
    """Its entry, and its prefixes. The entry is for the rest, if it has any."""
    entry, column = cells.entries[name], Evidence(name, cells.frame[name].iloc[twins.firsts])
    if cells.is_made_up(name) and entry["sdtype"] not in ("id", *keyless.NOT_OF_PEOPLE):
        return made_up(entry["sdtype"]), []
    pattern = entry.get("regex_format")
    if pattern and is_chosen and not 0.5 < np.mean([bool(re.fullmatch(pattern, each)) for each in column.text]) < 1:
        return entry, []  # it describes them all, or asks for another look
    if not pattern and column.share_like(re.compile(UUID)) > 0.9:
        return made_up("uuid4"), []
    if not pattern and column.share_like(CODE) <= 0.7:
        return numbered_names(Header(name).words, MOST_NUMBERED), []
    if prefixes := _prefixes(column.text):
        rests = column.text.str.extract(PREFIX_AND_NUMBER)[1].dropna()
        return as_id(Evidence(name, rests.drop_duplicates())), prefixes
    return entry if pattern and is_chosen else as_id(column), []


def _entity(cells: Cells, own: _Candidate, found: list[_Candidate], owners: Mapping[str, _Candidate]) -> Entity:
    columns = [name for name in cells.entries if owners.get(name) is own]
    outer = [each for each in found[: found.index(own)] if own.lies_within(each)]
    parents = [each for each in outer if not any(other.lies_within(each) for other in outer)]
    labels = [name for name in columns if cells.sdtype(name) == "categorical" and own.twins.count > MANY_LABELS]
    is_personal = any(_is_of_people(cells, name) for name in columns)
    is_thing = not (own.is_keyless or is_personal) and Header(own.key[0]).has(headers.THING | headers.PLACE)
    texts = [name for name in columns if is_thing and cells.sdtype(name) in ("unknown", "word", "sentence")]
    names = [name for name in labels + texts if keyless.is_name(cells.codes[name], own.twins)]
    id = None if own.is_keyless or own.key[0] in texts else own.key[0]
    return Entity(
        " + ".join(own.key),
        own.key,
        columns,
        [" + ".join(each.key) for each in parents],
        is_thing,
        is_personal,
        own.is_optional,
        id,
        names=[name for name in names if name != id],
    )


def _person(entities: Entities, counts: Mapping[str, int]) -> str | None:
    """The outermost entity that is not a mere thing. In doubt, the one with the most signs of a person."""

    def rank(entity: Entity) -> tuple[bool, bool, bool, int, int, int]:
        depth, count = sum(not entities[each].is_thing for each in entities.outer(entity.name)), counts[entity.name]
        is_personal = entity.is_personal
        return (
            is_personal and count >= ENOUGH_PEOPLE,
            is_personal,
            count >= ENOUGH_PEOPLE,
            -depth,
            len(entity.columns),
            count,
        )

    options = [each for each in entities.found if not (each.is_thing or each.is_optional)]
    return max(options, key=rank).name if options else None


def find_entities(
    frame: pd.DataFrame,
    entries: Mapping[str, ColumnEntry],
    person: Person = None,
    decimal: str | None = None,
    detected: Collection[str] = (),
) -> Entities:
    """`entries` are the columns' SDV metadata. Those that were `detected` are not the user's word."""
    frame = frame.rename(columns=str)
    if person is False or frame.empty:
        return Entities()
    if (told := None if person is None else str(person)) is not None and told not in entries:
        raise TableError(f"The table has no column {person!r} for {option('person')}.")
    cells = Cells(frame, {name: entries[name] for name in map(str, frame) if name in entries}, decimal)
    if told and Twins(cells.codes[told]).share == 0:  # each row is a person
        return Entities()
    found = _with_keyless(cells, _keyed(cells, told), told)
    found.sort(key=lambda each: (each.is_optional, each.twins.count))
    owners = _owners(cells, found)
    if not (found := [each for each in found if each in owners.values()]):
        return find_series(cells)

    entities, made_up_entries = Entities(), {}
    for own in found:
        entity = _entity(cells, own, found, owners)
        is_thing = entity.is_thing and entity.name != told and all(entities[each].is_thing for each in entity.parents)
        entity = replace(entity, is_thing=is_thing, is_optional=own.is_optional and entity.name != told)
        if entity.id:
            is_chosen = entity.id not in detected
            made_up_entries[entity.id], prefixes = _made_up_id(cells, entity.id, own.twins, is_chosen=is_chosen)
            entity = replace(entity, prefixes=prefixes)
        for name in (name for name in entity.names if not cells.is_made_up(name)):
            made_up_entries[name] = stand_in(Evidence(name, cells.frame[name].iloc[own.twins.firsts]))
        free = [name for name in cells.entries if name not in owners and not cells.is_made_up(name)]
        usual = [
            name
            for name in (free if entity.is_thing or entity.is_optional else ())
            if cells.sdtype(name) != "datetime"
            and own.twins.likeness(cells.codes[name], cells.floats(name) if entity.is_thing else None) >= ALIKE
        ]
        entities.found.append(replace(entity, usual=usual))
    counts = {entity.name: own.twins.count for entity, own in zip(entities.found, found, strict=True)}
    return Entities(entities.found, told or _person(entities, counts), made_up_entries, find_order(cells, entities))
