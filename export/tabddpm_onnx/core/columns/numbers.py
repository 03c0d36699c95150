"""Numbers as people write them, such as `($1,234.50)` or `12,5 %`, to and from plain numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

MINUS_SIGNS = "-\u2212\u2013"
DASHES = MINUS_SIGNS + "\u2014"
SPACES = " \xa0\u202f"
NULL_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
LONGEST_CELL = 100  # longer text is no number or date, so no pattern need backtrack through it
# A cell's digits with their marks, and what stands before and after them.
PARTS = re.compile(
    r"(\D*?)((?:(?<![^\W\d])[.,])?\d(?:[\d.,'\u2019_\s]*\d)?(?:\.$)?(?:[eE][-+]?\d+)?)(\D*(?:(?<=m)[23])?)"
)
BARE = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")  # the commonest cell, which needs no taking apart
SIGN = re.compile(rf"\+?|(?P<minus>[{MINUS_SIGNS}]|\(\))")


def unit_of(text: str) -> str:
    """What is left of the text around a number without its sign."""
    return re.sub(rf"[{DASHES}\s()+]", "", text)


def is_dash(cell: str, unit: str) -> bool:
    return re.fullmatch(rf"\s*[{DASHES}]+\s*", cell.replace(unit, "")) is not None


def parts_of(cell: str) -> re.Match[str] | None:
    return PARTS.fullmatch(cell) if len(cell) <= LONGEST_CELL else None


def with_decimals(whole: str, mark: str, fraction: str, decimals: list[int]) -> str:
    """With the fewest of those `decimals` that hold the fraction."""
    fraction = fraction.rstrip("0")
    fraction = fraction.ljust(next(count for count in decimals if count >= len(fraction)), "0")
    return whole + mark + fraction if fraction else whole


@dataclass(frozen=True)
class Spelling:
    """How a column of text writes its numbers."""

    decimals: list[int]  # a number is written with the fewest of these that hold it

    def read(self, cell: Any) -> Decimal | None:
        """A cell's number, or None if it has none in this form."""
        return Decimal(str(cell)) if pd.api.types.is_number(cell) and not pd.api.types.is_bool(cell) else None

    def _write(self, number: float) -> str:
        raise NotImplementedError

    def _is_null(self, cell: str) -> bool:
        return cell.strip().lower() in NULL_WORDS and not cell.startswith("#")

    def parse(self, values: pd.Series) -> pd.Series:
        """Read text in this form, or numbers. Any other cell is null: see `strays`."""
        codes, distinct = pd.factorize(values)
        numbers = [self.read(cell) for cell in distinct]
        if (codes >= 0).all() and all(
            number is not None and number.as_tuple().exponent == 0 and abs(number) < 2**63 for number in numbers
        ):
            plain = np.array([int(number or 0) for number in numbers], dtype="int64")
        else:
            plain = np.array([np.nan if number is None else float(number) for number in [*numbers, None]])
        return pd.Series(plain[codes], index=values.index, name=values.name)

    def strays(self, values: pd.Series) -> pd.Series:
        """The cells that `parse` makes null although they say something, such as `unlimited` or `#DIV/0!`."""
        unread = [cell for cell in values.dropna().unique() if self.read(cell) is None]
        return values[values.isin([cell for cell in unread if not self._is_null(str(cell))])]

    def render(self, numbers: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(numbers)
        text = np.array([*map(self._write, distinct.tolist()), getattr(self, "null", None) or np.nan], dtype=object)
        return pd.Series(text[codes], index=numbers.index, name=numbers.name, dtype=object)


@dataclass(frozen=True)
class NumberForm(Spelling):
    positive: str  # such as "${}", where the braces stand for the digits
    negative: str  # such as "(${})"
    decimal: str
    thousands: str  # empty if digits are not grouped
    group: int  # the digits in each group before the last three: 2 in India
    width: int  # zeros pad the whole part to this many digits
    zero: str | None  # the dash that stands for zero
    null: str | None  # the dash that stands for no value
    one: str | None = None  # if its unit has a singular, as in `1 day`

    @cached_property
    def unit(self) -> str:
        return unit_of(self.positive.replace("{}", ""))

    @cached_property
    def _digits(self) -> re.Pattern[str]:
        marks = "[" + SPACES + "'\u2019" + ("," if self.decimal == "." else ".") + "]"
        grouped = rf"[1-9]\d{{0,2}}(?:{marks}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?<!{re.escape(self.decimal)}\d{{3}})"
        return re.compile(rf"(\d*|{grouped})(?:{re.escape(self.decimal)}(\d*))?([eE][-+]?\d+)?")

    def read(self, cell: Any) -> Decimal | None:
        """The unit and the thousands marks may be left out."""
        if not isinstance(cell, str) or cell == self.one:
            return super().read(1 if isinstance(cell, str) else cell)
        if self.decimal == "." and BARE.fullmatch(cell):
            return Decimal(cell)
        if self.zero is not None and is_dash(cell, self.unit):
            return Decimal(0)
        parts = parts_of(cell)
        if not parts or "+" in parts[3] or not (digits := self._digits.fullmatch(parts[2])):
            return None
        if not (sign := SIGN.fullmatch("".join((parts[1] + parts[3]).split()).replace(self.unit, "", 1))):
            return None
        whole = re.sub(r"\D", "", digits[1])
        return Decimal(f"{'-' if sign['minus'] else ''}{whole or 0}.{digits[2] or ''}{digits[3] or ''}")

    def _is_null(self, cell: str) -> bool:
        return super()._is_null(cell) or is_dash(cell, self.unit)

    def _write(self, number: float) -> str:
        exact = Decimal(str(round(number, self.decimals[-1])))
        if not exact and self.zero is not None:
            return self.zero
        if exact == 1 and self.one:
            return self.one
        whole, _, fraction = f"{exact.copy_abs():f}".partition(".")
        whole = re.sub(rf"(?<=\d)(?=(?:\d{{{self.group}}})*\d{{3}}$)", self.thousands, whole.zfill(self.width))
        digits = with_decimals(whole, self.decimal, fraction, self.decimals)
        return (self.negative if exact < 0 else self.positive).replace("{}", digits)
