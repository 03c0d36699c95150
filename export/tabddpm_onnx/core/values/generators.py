"""Keys and fake personal data. Each value is a function of the seed and the row number alone."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .clock import stopped_clock
from .lexicon import Lexicon
from .luck import Bits, scramble

LARGEST_SPACE = 2**62
LARGEST_FAKE = 10_000  # so that a file cannot ask for a text that fills the memory


def permute(rows: Bits, size: int, keys: Bits) -> Bits:
    """A permutation of range(size) that needs no table: a Feistel network, repeated until in range."""
    half = np.uint64(max(1, ((size - 1).bit_length() + 1) // 2))
    mask = (np.uint64(1) << half) - np.uint64(1)
    result, pending = rows.copy(), np.arange(len(rows))
    while len(pending):
        left, right = result[pending] >> half, result[pending] & mask
        for key in keys:
            left, right = right, left ^ (scramble(right, key) & mask)
        result[pending] = (left << half) | right
        pending = pending[result[pending] >= size]
    return result


def check_stock(column: str, size: int, spent: int, wanted: int) -> None:
    if wanted and spent + wanted > size:
        raise ValueError(
            f"Column {column!r} has only {size:,} unique values, too few for row {spent + wanted:,}. "
            "Give it a wider dtype or regex_format, and fit again."
        )


@dataclass(frozen=True)
class Generator:
    column: str
    unique: bool
    null_share: float

    @property
    def stock(self) -> int | None:
        """How many different values it can give, if they have a known end."""
        return None

    def generate(self, rows: Bits, seed: np.random.SeedSequence) -> NDArray[Any]:
        keys = seed.generate_state(5, np.uint64).astype(np.uint64)
        values = self._values(rows, keys[1:])
        is_null = scramble(rows, keys[0]) / 2.0**64 < self.null_share
        return np.where(is_null, np.nan, values.astype(object)) if is_null.any() else values

    def _values(self, rows: Bits, keys: Bits) -> NDArray[Any]:
        raise NotImplementedError

    def _pick(self, rows: Bits, size: int, keys: Bits) -> Bits:
        if not self.unique:
            return scramble(rows, keys[0]) % np.uint64(size)
        if len(rows):
            check_stock(self.column, size, int(rows.max()), 1)
        return permute(rows, size, keys)


@dataclass(frozen=True)
class Integers(Generator):
    low: int
    high: int

    @property
    def stock(self) -> int:
        return min(self.high - self.low + 1, LARGEST_SPACE)

    def _values(self, rows: Bits, keys: Bits) -> NDArray[Any]:
        return self._pick(rows, self.stock, keys).astype(np.int64) + self.low


@dataclass(frozen=True)
class Pattern(Generator):
    alphabets: list[str]  # the characters allowed at each position
    optional: list[int] = field(default_factory=list)  # positions that are used only once shorter values run out

    @property
    def _tiers(self) -> list[Pattern]:
        unused = (self.optional[count:] for count in range(len(self.optional) + 1))
        kept = ([each for place, each in enumerate(self.alphabets) if place not in places] for places in unused)
        return [replace(self, alphabets=alphabets, optional=[]) for alphabets in kept]

    @property
    def stock(self) -> int:
        size = sum(each.stock for each in self._tiers) if self.optional else math.prod(map(len, self.alphabets))
        return min(size, LARGEST_SPACE)

    def _by_tier(self, rows: Bits, keys: Bits) -> NDArray[Any]:
        check_stock(self.column, self.stock, int(rows.max(initial=0)), self.unique and len(rows) > 0)
        values, first = np.empty(len(rows), dtype=object), 0
        for tier in self._tiers:
            is_own = (first <= rows) & (rows < first + tier.stock) if self.unique else np.full(len(rows), not first)
            values[is_own], first = tier._values(rows[is_own] - np.uint64(first), keys), first + tier.stock
            if first >= LARGEST_SPACE:
                break
        return values

    def _values(self, rows: Bits, keys: Bits) -> NDArray[Any]:
        if self.optional:
            return self._by_tier(rows, keys)
        remaining = self._pick(rows, self.stock, keys)
        characters = np.empty((len(rows), len(self.alphabets)), dtype="U1")
        space = 1
        for position, alphabet in reversed(list(enumerate(self.alphabets))):
            if space >= LARGEST_SPACE:
                # The later positions already make the value unique; these need only look random.
                remaining, space = scramble(rows, keys[position % len(keys)] ^ np.uint64(position)), 1
            remaining, digit = np.divmod(remaining, np.uint64(len(alphabet)))
            characters[:, position] = np.array(list(alphabet))[digit.astype(np.intp)]
            space *= len(alphabet)
        return characters.view(f"U{len(self.alphabets)}").ravel().astype(object)


@dataclass(frozen=True)
class Counter(Generator):
    prefix: str
    first: int
    suffix: str

    def _values(self, rows: Bits, keys: Bits) -> NDArray[Any]:
        return np.array([f"{self.prefix}{self.first + row}{self.suffix}" for row in rows.tolist()], dtype=object)


@cache
def _faker(locale: str) -> Any:
    import faker

    return faker.Factory.create(locale)


@dataclass(frozen=True)
class Fake(Generator):
    function: str
    arguments: dict[str, Any]
    locales: list[str]
    lexicon: Lexicon = field(default_factory=Lexicon, kw_only=True)

    def __post_init__(self) -> None:
        for name, value in self.arguments.items():
            if (
                re.search("length|size|chars|digits|nb|num|count", name)
                and isinstance(value, int | float)
                and value > LARGEST_FAKE
            ):
                raise ValueError(
                    f"column {self.column!r} asks Faker for {name}={value}, and the limit is {LARGEST_FAKE:,}"
                )

    def _values(self, rows: Bits, keys: Bits) -> NDArray[Any]:
        is_stored = not self.arguments and all(self.lexicon.has(self.function, each) for each in self.locales)
        values = (self._of_lexicon if is_stored else self._of_faker)(scramble(rows, keys[0]))
        if self.unique:
            values[:] = [_tagged(str(value), row) for value, row in zip(values, rows.tolist(), strict=True)]
        return values

    def _of_lexicon(self, seeds: Bits) -> NDArray[Any]:
        values, places = np.empty(len(seeds), dtype=object), seeds % np.uint64(len(self.locales))
        for place, locale in enumerate(self.locales):
            values[places == place] = self.lexicon.draw(self.function, locale, seeds[places == place])
        return values

    def _of_faker(self, seeds: Bits) -> NDArray[Any]:
        try:
            fakers = [_faker(locale) for locale in self.locales]
        except ImportError as error:
            raise ImportError(
                f"Column {self.column!r} holds fake personal data, which needs Faker: pip install faker"
            ) from error
        # The name comes from the file, so it may reach Faker's data providers and nothing else.
        fakers = [faker for faker in fakers if any(hasattr(source, self.function) for source in faker.providers)]
        if self.function.startswith("_") or not fakers:
            raise ValueError(f"Column {self.column!r} needs Faker's {self.function!r}, which this Faker lacks.")
        values = np.empty(len(seeds), dtype=object)
        with stopped_clock(fakers):  # which also keeps other threads from these shared fakers
            for index, seed in enumerate(seeds.tolist()):
                faker = fakers[seed % len(fakers)].seed_instance(seed)
                value = getattr(faker, self.function)(**self.arguments)
                values[index] = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
        return values


def _tagged(value: str, row: int) -> str:
    """Faker cannot promise unique values without remembering them all; the row number can."""
    name, at, domain = value.partition("@")
    return f"{name}.{row}@{domain}" if at else f"{value}-{row}"


GENERATORS: dict[str, Any] = {"integers": Integers, "pattern": Pattern, "counter": Counter, "fake": Fake}
