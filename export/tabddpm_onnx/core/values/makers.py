"""Made-up cells in the form of real ones. A maker is plain data, and a cell follows from its seed and its row alone."""

from __future__ import annotations

import json
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from random import Random
from typing import Any

from .generators import LARGEST_FAKE
from .luck import Luck, any_of, between, in_shape, invented_word, place_by
from .text import Row, Text

Recipe = dict[str, Any]  # a maker's `kind`, and its parameters
# Of Faker's, those that a file may name. None reads the clock.
FAKED = (
    *("name", "first_name", "last_name", "user_name", "email", "phone_number", "ssn", "job", "company"),
    *("street_address", "address", "postcode", "city", "administrative_unit", "country"),
    *("password", "md5", "sha1", "sha256", "uuid4", "ipv4", "file_path"),
)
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


class Maker:
    @property
    def reads(self) -> list[str]:
        """The columns of its row."""
        return []

    def make(self, luck: Luck, row: Row) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Nested(Maker):
    parts: list[Recipe]

    @cached_property
    def makers(self) -> list[Maker | Text]:
        return list(map(maker_of, self.parts))

    @property
    def reads(self) -> list[str]:
        return [name for maker in self.makers for name in maker.reads]


@dataclass(frozen=True)
class Choice(Nested):
    values: list[Any]
    weights: list[float]  # of the values, and then of the parts

    @cached_property
    def _running(self) -> list[float]:
        return list(accumulate(self.weights))

    def make(self, luck: Luck, row: Row) -> Any:
        place = place_by(self._running, luck) - len(self.values)
        return self.values[place] if place < 0 else self.makers[place].make(luck, row)


@dataclass(frozen=True)
class Template(Nested):
    texts: list[str]  # before each part, and after the last

    def make(self, luck: Luck, row: Row) -> str:
        parts = (f"{text}{maker.make(luck, row)}" for text, maker in zip(self.texts, self.makers, strict=False))
        return "".join(parts) + self.texts[-1]


@dataclass(frozen=True)
class Items(Nested):
    """A list. Its parts are the number of items, and an item; or, with `is_fixed`, each item."""

    is_fixed: bool = False
    is_unique: bool = False
    separator: str | None = None  # if it is text

    def make(self, luck: Luck, row: Row) -> Any:
        if self.is_fixed:
            return [maker.make(luck, row) for maker in self.makers]
        count, items = min(int(self.makers[0].make(luck, row)), LARGEST_FAKE), list[Any]()
        for _ in range(TRIES * count):
            if len(items) < count and ((item := self.makers[1].make(luck, row)) not in items or not self.is_unique):
                items.append(item)
        return items if self.separator is None else self.separator.join(map(str, items))


@dataclass(frozen=True)
class Fields(Nested):
    names: list[str]
    shares: list[float]  # of the objects that have each

    def make(self, luck: Luck, row: Row) -> dict[str, Any]:
        fields = zip(self.names, self.shares, self.makers, strict=True)
        return {name: maker.make(luck, row) for name, share, maker in fields if luck() < share}


@dataclass(frozen=True)
class Json(Nested):
    separators: list[str]

    def make(self, luck: Luck, row: Row) -> str:
        return json.dumps(self.makers[0].make(luck, row), ensure_ascii=False, separators=(*self.separators,))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Repeating(Nested):
    """A share of the cells come from a pool, and so repeat."""

    share: float
    pool: int

    def make(self, luck: Luck, row: Row) -> Any:
        if luck() < self.share:
            return self.makers[0].make(Random(int(luck() * self.pool)).random, {})
        return self.makers[0].make(luck, row)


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

    def __post_init__(self) -> None:
        if self.function not in FAKED:
            raise ValueError(f"it asks Faker for {self.function!r}")

    @property
    def reads(self) -> list[str]:
        return [self.places["column"]] if "column" in self.places else []

    def make(self, luck: Luck, row: Row) -> Any:
        faker = faker_of(locale_in(self.places, row))
        faker = faker if hasattr(faker, self.function) else faker_of("en_US")
        return str(getattr(faker.seed_instance(int(luck() * 2**53)), self.function)()).replace("\n", ", ")


MAKERS: dict[str, Any] = {
    **{"choice": Choice, "template": Template, "items": Items, "fields": Fields, "json": Json},
    **{"repeating": Repeating, "number": Number, "shape": Shape, "faked": Faked, "text": Text},
}


def maker_of(recipe: Recipe) -> Maker | Text:
    maker: Maker = MAKERS[recipe["kind"]](**{name: value for name, value in recipe.items() if name != "kind"})
    return maker
