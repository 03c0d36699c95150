"""What an id says beside its number: a prefix, its row's year, and check digits. A pattern leaves room for each."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .luck import place_by

YEAR = re.compile(r"(?<!\d)(?:19[5-9]|20[0-4])\d")
PREFIX = re.compile(r"\A[^\W\d_]+")


def serial_numbers(
    rows: NDArray[Any], first: int, step: float = 1, prefix: str | None = None, digits: int = 0
) -> NDArray[Any]:
    """They rise by about `step`, and each follows from its row alone."""
    low, high = (np.floor(each * step).astype(np.int64) for each in (rows, rows + 1))
    numbers = first + low + (np.modf(np.abs(np.sin(rows)) * 1e5)[0] * (high - low)).astype(np.int64)
    return numbers if prefix is None else np.array([f"{prefix}{each:0{digits}}" for each in numbers.tolist()], object)


def luhn_digit(digits: str) -> str:
    """That ends a card's number which starts so."""
    doubled = "".join(str(int(digit) * (2 - place % 2)) for place, digit in enumerate(digits[::-1]))
    return str(-sum(map(int, doubled)) % 10)


def _with_luhn(text: str) -> str:
    return text[:-1] + luhn_digit(re.sub(r"\D", "", text[:-1]))


def _with_iban(text: str) -> str:
    signs = re.sub("[^0-9A-Za-z]", "", text[4:] + text[:2]) + "00"
    return f"{text[:2]}{98 - int(''.join(str(int(sign, 36)) for sign in signs)) % 97:02}{text[4:]}"


CHECKS = {"luhn": _with_luhn, "iban": _with_iban}


@dataclass(frozen=True)
class Look:
    prefixes: list[str] = field(default_factory=list)  # the pattern has the first
    weights: list[float] = field(default_factory=list)
    date: str | None = None  # the column whose year it holds
    check: str | None = None

    def of(self, ids: Sequence[Any], years: Sequence[Any]) -> list[Any]:
        """Each follows from its id and its year alone, so that the rows of one order still share theirs."""
        running, finished = list(accumulate(self.weights)), []
        for cell, year in zip(ids, years, strict=True):
            text = str(int(cell) if isinstance(cell, float) else cell)
            if self.prefixes:
                luck = zlib.crc32(text.encode()) / 2**32
                text = PREFIX.sub(self.prefixes[place_by(running, lambda: luck)], text)  # noqa: B023
            if year is not None:
                text = YEAR.sub(str(year), text, count=1)
            finished.append(type(cell)(CHECKS[self.check](text) if self.check else text))
        return finished
