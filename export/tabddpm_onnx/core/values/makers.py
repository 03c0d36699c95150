"""The kinds of makers, which give cells the form of real ones."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from ...hookspecs import from_plugin
from ..columns.column import object_array
from ..columns.layout import Positions
from .generators import LARGEST_FAKE
from .leans import Row
from .lexicon import Lexicon
from .luck import Bits, Luck, any_of, between, in_shape, invented_word, place_by
from .maker import Maker, Rows
from .text import Text
from .text_models import Modelled

Recipe = dict[str, Any]  # a maker's `kind`, and its parameters
# Of Faker's, those that a file may name. None reads the clock.
FAKED = (
    *("name", "first_name", "last_name", "user_name", "email", "phone_number", "ssn", "job", "company"),
    *("street_address", "address", "postcode", "city", "administrative_unit", "country"),
    *("password", "md5", "sha1", "sha256", "uuid4", "ipv4", "file_path"),
)
DEFAULT_LOCALE = "en_US"
TRIES = 5  # for an item that its list does not have yet

_fakers = threading.local()


def faker_of(locale: str) -> Any:
    """One for each thread, since each value seeds it."""
    if locale not in vars(_fakers):
        try:
            import faker
        except ImportError as error:
            raise ImportError("It holds fake personal data, which needs Faker: pip install faker") from error
        vars(_fakers)[locale] = faker.Factory.create(locale)
    return vars(_fakers)[locale]


def locale_in(places: dict[str, Any], row: Row) -> str:
    """`places` has a `locale`, and may have others `by` the labels of a `column`."""
    label = row.get(places.get("column", ""))
    return str(places.get("by", {}).get(label, places["locale"]) if isinstance(label, str) else places["locale"])


def by_locale(places: dict[str, Any], rows: Any, count: int) -> dict[str, Positions]:
    """The rows of each. `rows` is a frame or a dict of arrays."""
    if (column := places.get("column", "")) not in rows:
        return {places["locale"]: np.arange(count)}
    codes, labels = pd.factorize(np.asarray(rows[column], dtype=object))
    found, locales = pd.factorize(
        object_array([*(locale_in(places, {column: each}) for each in labels), places["locale"]])
    )
    of_rows = found[codes]
    return {locale: own for place, locale in enumerate(locales) if len(own := np.flatnonzero(of_rows == place))}


@dataclass(frozen=True)
class Nested(Maker):
    parts: list[Maker]

    @property
    def reads(self) -> list[str]:
        return [name for maker in self.parts for name in maker.reads]


@dataclass(frozen=True)
class Choice(Nested):
    values: list[Any]
    weights: list[float]  # of the values, and then of the parts

    @cached_property
    def _running(self) -> list[float]:
        return list(accumulate(self.weights))

    def make(self, luck: Luck, row: Row) -> Any:
        place = place_by(self._running, luck) - len(self.values)
        return self.values[place] if place < 0 else self.parts[place].make(luck, row)


@dataclass(frozen=True)
class Template(Nested):
    texts: list[str]  # before each part, and after the last

    def make(self, luck: Luck, row: Row) -> str:
        parts = (f"{text}{maker.make(luck, row)}" for text, maker in zip(self.texts, self.parts, strict=False))
        return "".join(parts) + self.texts[-1]


@dataclass(frozen=True)
class Items(Nested):
    """A list. Its parts are the number of items, and an item; or, with `is_fixed`, each item."""

    is_fixed: bool = False
    is_unique: bool = False
    separator: str | None = None  # if it is text

    def make(self, luck: Luck, row: Row) -> Any:
        if self.is_fixed:
            return [maker.make(luck, row) for maker in self.parts]
        count, items = min(int(self.parts[0].make(luck, row)), LARGEST_FAKE), list[Any]()
        for _ in range(TRIES * count):
            if len(items) < count and ((item := self.parts[1].make(luck, row)) not in items or not self.is_unique):
                items.append(item)
        return items if self.separator is None else self.separator.join(map(str, items))


@dataclass(frozen=True)
class Fields(Nested):
    names: list[str]
    shares: list[float]  # of the objects that have each

    def make(self, luck: Luck, row: Row) -> dict[str, Any]:
        fields = zip(self.names, self.shares, self.parts, strict=True)
        return {name: maker.make(luck, row) for name, share, maker in fields if luck() < share}


@dataclass(frozen=True)
class Json(Nested):
    separators: list[str]

    def make(self, luck: Luck, row: Row) -> str:
        return json.dumps(self.parts[0].make(luck, row), ensure_ascii=False, separators=(*self.separators,))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Repeating(Nested):
    """A share of the cells come from a pool of seeds, and so repeat among like rows."""

    share: float
    pool: int

    def make(self, luck: Luck, row: Row) -> Any:
        if luck() < self.share:
            return self.parts[0].make(Random(int(luck() * self.pool)).random, row)
        return self.parts[0].make(luck, row)


@dataclass(frozen=True)
class Number(Maker):
    quantiles: list[float]
    digits: int
    format: str | None = None  # of a text: the number's own, or a date's if it counts seconds
    is_date: bool = False

    def make(self, luck: Luck, row: Row) -> Any:
        number = round(between(self.quantiles, luck), self.digits or None)
        if self.is_date:
            return (datetime(1970, 1, 1) + timedelta(seconds=number)).strftime(self.format or "%Y-%m-%d")
        return f"{number:.{self.digits}f}" if self.format else number


@dataclass(frozen=True)
class Shape(Maker):
    shape: str  # as `in_shape` takes it, or a word's kind of case
    alphabet: str = ""  # that takes the place of every letter and digit

    def make(self, luck: Luck, row: Row) -> str:
        if self.alphabet:
            return "".join(any_of(self.alphabet, luck) if each.isalnum() else each for each in self.shape)
        cases = {"word": str.lower, "Word": str.capitalize, "WORD": str.upper}
        return cases[self.shape](invented_word(luck)) if self.shape in cases else in_shape(self.shape, luck)


@dataclass(frozen=True)
class Faked(Maker):
    function: str
    places: dict[str, Any]
    lexicon: Lexicon

    def __post_init__(self) -> None:
        if self.function not in FAKED:
            raise ValueError(f"it asks Faker for {self.function!r}")

    @property
    def reads(self) -> list[str]:
        return [self.places["column"]] if "column" in self.places else []

    def _in(self, locale: str, seeds: Bits) -> list[str]:
        values: Iterable[Any]
        if self.lexicon.has(self.function, locale):
            values = self.lexicon.draw(self.function, locale, seeds)
        else:
            faker = faker_of(locale if hasattr(faker_of(locale), self.function) else DEFAULT_LOCALE)
            values = (getattr(faker.seed_instance(seed), self.function)() for seed in seeds.tolist())
        return [str(value).replace("\n", ", ") for value in values]

    def make(self, luck: Luck, row: Row) -> Any:
        return self._in(locale_in(self.places, row), np.array([int(luck() * 2**53)], dtype=np.uint64))[0]

    def many(self, seeds: Bits, rows: Rows) -> list[Any]:
        cells = np.empty(len(seeds), dtype=object)
        for locale, own in by_locale(self.places, rows, len(seeds)).items():
            cells[own] = self._in(locale, seeds[own])
        return list(cells)


MAKERS: dict[str, Any] = {
    **{"choice": Choice, "template": Template, "items": Items, "fields": Fields, "json": Json},
    **{"repeating": Repeating, "number": Number, "shape": Shape, "faked": Faked, "text": Text, "modelled": Modelled},
}


def maker_of(recipe: Recipe, lexicon: Lexicon | None = None) -> Maker:
    kind, parameters = MAKERS[recipe["kind"]], {name: value for name, value in recipe.items() if name != "kind"}
    if "parts" in parameters:
        parameters["parts"] = [maker_of(part, lexicon) for part in parameters["parts"]]
    if kind is Faked:
        parameters["lexicon"] = lexicon or Lexicon()
    if kind is Modelled:
        parameters["model"] = from_plugin(parameters["model"])
    maker: Maker = kind(**parameters)
    return maker
