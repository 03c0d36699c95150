"""The metadata entry for one column, from its values and its name."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from tabddpm_onnx.core.columns.durations import DURATION
from tabddpm_onnx.core.columns.numbers import LONGEST_CELL, NULL_WORDS

from ..schema.dataset import LEARNED, ColumnEntry
from ..table.crowd import COMMON
from ..table.dates import AmbiguousDatesError, as_serials, guess_format, kind_of
from ..table.id_looks import check_of
from ..table.numbers import AmbiguousNumbersError, find_number_form, holds_durations
from ..table.words import check_strays, is_blank, is_no_date, kept_words
from . import headers
from .headers import Header
from .ids import id_regex
from .personal import contact_sdtype, name_sdtype
from .secrets import secret_sdtype

MANY_LABELS = 10  # fewer are categories, however rare
MANY_NUMBERS = 20
MANY_IDS = 50  # fewer are codes, such as those of shops, unless they are people's
JUDGED_VALUES = 2_000
SERIAL_GAP = 10
FLOAT_DIGITS = 14
IDS_IN_RESERVE, NUMBERS_IN_RESERVE = 500_000, 20_000_000  # keys for a model that may be asked for any number of rows
USUAL_SERIALS, RECENT_SERIALS = (10_959, 58_441), (36_526, 54_789)  # 1930 to 2060, and 2000 to 2050
_MONTH = r"[a-z]{3,9}\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?|\d\d? ?[ap]m"
DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?(?:\d\d){{1,2}}"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:,?[ T]\d.*)?|(?:{_CLOCK})"
    r"|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",
    re.IGNORECASE,
)
AMOUNT = re.compile(r"(?:[A-Z]{3} |[A-Z]{1,2}(?=\$))?[^\w]*\d[\d.,\s']*[^\w]*(?: [^\W\d]{1,3})?")
QUANTITY = re.compile(rf"{AMOUNT.pattern}|[-+]?\d[\d.,\s]*\W?[^\W\d][\w/. ]{{0,18}}|{DURATION.pattern}")
CODE = re.compile(r"(?=.*\d)(?![\d.:]*[.:][\d.:]*$)[\w./#:-]{1,40}(?: [\w./-]*\d\w*)?")  # 3:45 and 07.5 are measures
LONG_CODE = re.compile(r"(?=(?:\D*\d){9})[A-Z]{0,2}[\d(+][\dA-Z ()-]{8,33}")
MEASURED = re.compile(r"[-+]?\d+[.,]\d+ ?[^\W\d]{1,4}")  # as in 1.2M, or 3.5 kg beside 80.0 g
POINT = re.compile(r"[(\[]?-?\d+\.\d+[,; ] ?-?\d+\.\d+[)\]]?")
DOCUMENT = re.compile(r'(?s)\s*[\[{].*".*[\]}]\s*')
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Doubt(ValueError):
    """A column can be read in more than one way. `entry` is one of them, to start editing from."""

    def __init__(self, problem: str, settled_by: str | None, entry: ColumnEntry) -> None:
        super().__init__(problem)
        self.settled_by, self.entry = settled_by, entry


@dataclass(frozen=True)
class Evidence:
    """A column, and what is known of its table."""

    name: str
    values: pd.Series
    decimal: str | None = None
    day_first: bool | None = None
    rows: int | None = None  # how many will be made, if that is known

    @cached_property
    def header(self) -> Header:
        return Header(self.name)

    @cached_property
    def present(self) -> pd.Series:
        values = self.values.dropna()
        return values.astype(values.cat.categories.dtype) if values.dtype == "category" else values

    @cached_property
    def kind(self) -> str:
        return kind_of(self.present)

    @cached_property
    def is_number(self) -> bool:
        return self.kind in ("integer", "floating", "mixed-integer-float", "decimal")

    @cached_property
    def is_whole(self) -> bool:
        return self.is_number and bool((self.present.astype(float) % 1 == 0).all())

    @cached_property
    def text(self) -> pd.Series:
        text = (self.present.map(int) if self.is_whole else self.present).astype(object).map(str)
        return text[text.str.strip() != ""] if len(text) else text

    @cached_property
    def counts(self) -> pd.Series:
        return self.text.value_counts()

    @cached_property
    def is_unique(self) -> bool:
        return len(self.counts) == len(self.values)

    @cached_property
    def is_near_unique(self) -> bool:
        """Most rows share their label with one other at most."""
        is_many = len(self.counts) >= MANY_LABELS or len(self.counts) == len(self.text) > 3
        return bool(is_many and 2 * self.counts[self.counts <= 2].sum() > len(self.text))

    @cached_property
    def is_prose(self) -> bool:
        once = self.counts.index[self.counts == 1].to_series()
        return bool(len(once) >= 5 and once.str.count(r"\s[^\W\d]").mean() >= 2)

    def share_like(self, pattern: re.Pattern[str]) -> float:
        """Of the different values, leaving out words for null."""
        values = [value for value in self.counts.index[:JUDGED_VALUES] if value.strip().lower() not in NULL_WORDS]
        return sum(_is_like(pattern, value) for value in values) / max(1, len(values))

    @cached_property
    def dated(self) -> Evidence:
        """Without the text that could not be a date, or else itself."""
        is_text = is_no_date(self.present)
        return replace(self, values=self.present[~is_text].infer_objects()) if is_text.any() else self


def _is_like(pattern: re.Pattern[str], value: str) -> bool:
    return len(value) <= LONGEST_CELL and pattern.fullmatch(value.strip()) is not None


def made_up(sdtype: str) -> ColumnEntry:
    return {"sdtype": sdtype, "pii": True}


def as_id(column: Evidence) -> ColumnEntry:
    if column.text.empty:
        return {"sdtype": "id"}
    is_open = column.is_unique and column.rows is None
    reserve = 0 if not is_open else NUMBERS_IN_RESERVE if column.is_whole else IDS_IN_RESERVE
    rows = (column.rows or 0) if column.is_unique else 0
    # A float tells no more digits apart, so ids that were saved as floats end in zeros.
    zeros = max(0, int(column.text.str.len().min()) - FLOAT_DIGITS) if column.values.dtype.kind == "f" else 0
    return {"sdtype": "id", "regex_format": id_regex(column.text.str[: -zeros or None], rows, reserve) + "0" * zeros}


def numbered_names(words: Sequence[str], count: int) -> ColumnEntry:
    """As in "Product 104", which reads better than random letters."""
    return {"sdtype": "id", "regex_format": f"{' '.join(words).capitalize()} [1-9][0-9]{{{len(str(count))}}}".strip()}


def _is_serial(column: Evidence) -> bool:
    """By the header, and by numbers that fall in likely years."""
    header, days = column.header, as_serials(column.present)
    if days is None or header.has(headers.MEASURE | headers.SPAN) or header.names_an_id:
        return False
    if header.has(headers.SERIAL):
        return bool(USUAL_SERIALS[0] < days.quantile(0.25) < USUAL_SERIALS[1])
    return header.has(headers.MAYBE_SERIAL) and bool(days.between(*RECENT_SERIALS).all())


def as_dates(column: Evidence) -> ColumnEntry:
    column = column.dated
    if column.kind != "string" and not column.is_whole:
        return {"sdtype": "datetime"}
    try:
        return {
            "sdtype": "datetime",
            "datetime_format": guess_format(column.counts.index.to_series(), column.day_first),
        }
    except AmbiguousDatesError as error:
        entry = {"sdtype": "datetime", "datetime_format": error.format}
        raise Doubt(str(error), "day_first", entry) from error
    except ValueError as error:
        if as_serials(column.present) is not None:
            return {"sdtype": "datetime"}
        raise Doubt(str(error), None, {"sdtype": "datetime"}) from error


def _is_mostly(column: Evidence, dated: Evidence) -> bool:
    """Whether the rest of the column is few enough words, or notes, to be states of those values."""
    strays = column.present[is_no_date(column.present)]
    try:
        check_strays(strays, len(dated.values), "value")
    except ValueError:
        return False
    return len(kept_words(strays)) <= min(MANY_LABELS, len(dated.counts) // 3) or dated.kind != "string"


def _by_type(column: Evidence) -> ColumnEntry | None:
    own = column.dated if column.kind.startswith("mixed") and _is_mostly(column, column.dated) else column
    if own.kind == "date" and own.values.dtype == object:
        return {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"}  # SDV warns of objects without one
    if own.kind in ("datetime64", "datetime", "date") or own.values.dtype.kind == "M":
        return {"sdtype": "datetime"}
    if column.text.empty or column.kind == "boolean":
        return {"sdtype": "categorical"}
    if column.is_number and not column.is_whole:
        return {"sdtype": "datetime" if _is_serial(column) else "numerical"}
    return {"sdtype": "numerical"} if holds_durations(own.present) else None


def _numbered_dates(column: Evidence) -> ColumnEntry | None:
    """Only the header tells dates that are all digits from numbers."""
    is_serial = _is_serial(column)
    if column.header.has(headers.DATE | headers.SERIAL) and column.text.str.fullmatch(r"\d{3,8}").all():
        longest, is_measure = column.text.str.len().max(), column.header.has(headers.MEASURE | headers.SPAN)
        # Short numbers may all be dates by chance, unless there are many.
        if longest == 8 or (longest > 4 and not is_measure and not (is_serial and len(column.counts) < MANY_NUMBERS)):
            try:
                entry = as_dates(column)
            except Doubt as doubt:
                if doubt.settled_by:
                    raise
            else:
                return entry if is_serial or "datetime_format" in entry else None
    return {"sdtype": "datetime"} if is_serial else None


def _dates(column: Evidence) -> ColumnEntry | None:
    dated = column.dated
    if dated is not column and not _is_mostly(column, dated):
        return None
    if dated.share_like(DATE) < 0.9:
        is_named = column.header.has(headers.SERIAL | headers.MAYBE_SERIAL)
        return _numbered_dates(dated) if is_named else None
    try:
        return as_dates(column)
    except Doubt as doubt:
        # Only a four-digit year is beyond doubt. Scores, versions and codes can look like the rest.
        examples = dated.counts.index[:MANY_NUMBERS]
        if doubt.settled_by or all(re.search(r"\b(?:19|20)\d\d\b", value) for value in examples):
            raise
        return None


def _secrets(column: Evidence) -> ColumnEntry | None:
    sdtype = secret_sdtype(column.header, column.text)
    return made_up(sdtype) if sdtype else None


def _checked(column: Evidence) -> ColumnEntry | None:
    """IBANs and the numbers of cards, under any header."""
    return as_id(column) if column.kind == "string" and check_of(column.text) else None


def _contacts(column: Evidence) -> ColumnEntry | None:
    """A document or a long text may hold one, and is more than that."""
    sdtype = contact_sdtype(column.header, column.text)
    if sdtype and column.share_like(DOCUMENT) > 0.5:
        return made_up("word")
    if sdtype == "email" and column.is_prose and not column.header.has(headers.EMAIL):
        return made_up("sentence")
    return made_up(sdtype) if sdtype else None


def _postcodes(column: Evidence) -> ColumnEntry | None:
    if not column.header.has(headers.POSTCODE):
        return None
    if not column.is_near_unique:
        return {"sdtype": "categorical"}
    return as_id(column)  # in the country's own form, which Faker's need not be


def _named_ids(column: Evidence) -> ColumnEntry | None:
    header = column.header
    if not header.names_an_id or column.text.str.contains(r"\d").mean() < 0.5 or column.text.str.match(r"-\d").any():
        return None
    if column.is_whole and column.counts.get("0", 0) > len(column.text) / 2:
        return None  # a measure that most rows lack
    is_of_people = header.has(headers.PERSON | {"ssn", "iban", "mrn", "passport", "account", "card"})
    if column.is_near_unique or (is_of_people and len(column.counts) > MANY_LABELS):
        return as_id(column)
    if not header.has(headers.ID | {"code"}):
        return None  # a flight's number, or a squirrel's
    is_rare = len(column.counts) > MANY_IDS and column.counts.median() < 10
    return as_id(column) if is_rare else {"sdtype": "categorical"}


def _counts_rows(numbers: pd.Series) -> bool:
    """Rows that were deleted leave gaps. A sorted measure has ties, or steps that grow."""
    steps = numbers.diff().dropna()
    if steps.nunique() == 1:
        return bool(numbers.iloc[0] in (0, 1) and steps.iloc[0] == 1)
    is_even = steps.quantile(0.95) <= 5 * steps.median() <= 5 * SERIAL_GAP
    return bool(len(steps) >= MANY_IDS and steps.min() >= 1 and is_even)


def _whole_numbers(column: Evidence) -> ColumnEntry | None:
    if not column.is_whole:
        return None
    numbers = column.present.astype(float)
    if len(numbers) > 5 and not column.header.has(headers.MEASURE | headers.DATE):
        # Accounts and cards have one length. Seconds since 1970 have too, and start with a 1.
        is_code = (
            column.text.str.len().nunique() == 1 and column.text.str.fullmatch(r"(?!1\d{9}(?:\d{3})*$)\d{10,}").all()
        )
        is_card = check_of(column.text) is not None
        if (column.is_unique and _counts_rows(numbers)) or ((is_code or is_card) and len(column.counts) >= MANY_LABELS):
            return as_id(column)
    is_graded = len(column.values) > 5 and len(column.counts) <= min(10, round(len(column.values) / 10))
    return {"sdtype": "ordinal" if is_graded and column.kind != "decimal" else "numerical"}


def as_numbers(column: Evidence, *, is_declared: bool = True) -> ColumnEntry:
    """Raises a ValueError with the cause if the text is not numbers."""
    if not column.is_number:
        values = column.present.astype(object)
        try:
            find_number_form(values, None, is_declared=is_declared)
        except AmbiguousNumbersError as error:
            if column.decimal is None:
                raise Doubt(str(error), "decimal", {"sdtype": "numerical"}) from error
    return {"sdtype": "numerical"}


def _spelled_numbers(column: Evidence) -> ColumnEntry | None:
    counts = column.counts.iloc[: JUDGED_VALUES * 5]
    counts = counts[[not is_blank(value) for value in counts.index]]
    numbers = counts[[_is_like(QUANTITY, value) for value in counts.index]]
    is_mostly = 2 * len(numbers) >= len(counts) or 2 * numbers.sum() >= counts.sum()
    if numbers.empty or not is_mostly or column.text.str.match(r"0\d+(?:$|[^:\d])|\d{19}").any():
        return None
    if column.share_like(POINT) >= 0.5:
        return None
    # Few numbers are labels, as in 16 GB or 3+, unless each row has its own.
    is_many = len(numbers) > MANY_NUMBERS or (column.is_near_unique and len(numbers) > 3)
    try:
        return as_numbers(column, is_declared=is_many and (counts.drop(numbers.index) >= COMMON).sum() <= MANY_LABELS)
    except Doubt:
        raise
    except ValueError as error:
        if len(numbers) <= MANY_NUMBERS:
            return None
        is_amounts = column.text.str.contains(r"\d[.,]\d|[$€£¥%]").mean() > 0.5 and column.share_like(AMOUNT) >= 0.9
        is_measured = column.share_like(MEASURED) >= 0.5
        if (is_amounts or is_measured) and not column.text.str.contains(r"\.\d\d?\.").any():  # as versions have
            raise Doubt(f"it looks like numbers, but {error}", None, {"sdtype": "numerical"}) from error
        return None


def _long_codes(column: Evidence) -> ColumnEntry | None:
    """So many digits tell people or their accounts apart, however many rows each has."""
    is_code = len(column.counts) >= MANY_LABELS and column.share_like(LONG_CODE) >= 0.9
    return as_id(column) if is_code and column.share_like(re.compile(UUID)) < 0.9 else None


def _names(column: Evidence) -> ColumnEntry | None:
    sdtype = name_sdtype(column.header, column.text, is_near_unique=column.is_near_unique)
    return made_up(sdtype) if sdtype else None


def _labels(column: Evidence) -> ColumnEntry:
    """Labels that rows share are learned. Rare ones would point at their rows."""
    is_rare = column.is_near_unique or (column.is_prose and 2 * (column.counts == 1).sum() > len(column.counts))
    return stand_in(column) if is_rare else {"sdtype": "categorical"}


def stand_in(column: Evidence) -> ColumnEntry:
    """What is made up in place of labels that would point at their rows."""
    if place := next((headers.PLACES[word] for word in column.header.words if word in headers.PLACES), None):
        return made_up(place)
    if column.share_like(re.compile(UUID)) > 0.9:
        return made_up("uuid4")
    if (
        column.share_like(CODE) > 0.7
        and not column.header.has(headers.MEASURE)
        and not column.text.str.contains(r"://|/.*\.[a-z]{2,4}$").any()
    ):
        return as_id(column)
    return made_up("sentence" if column.is_prose else "word")


JUDGES: list[Callable[[Evidence], ColumnEntry | None]] = [
    *(_by_type, _dates, _secrets, _checked, _contacts, _postcodes, _named_ids, _whole_numbers, _spelled_numbers),
    *(_long_codes, _names),
]


def detect_column(column: Evidence) -> ColumnEntry:
    """The entry of the first judge that knows the column. Raises a `Doubt`."""
    return next(filter(None, (judge(column) for judge in JUDGES)), None) or _labels(column)


def complete_entry(column: Evidence, sdtype: str, format: str | None) -> ColumnEntry:
    """The entry for an sdtype that the user chose, with the format or pattern that the values have."""
    if format is not None:
        if sdtype not in ("datetime", "id"):
            raise ValueError(f"Column {column.name!r}: only datetime and id take a format, and {sdtype} does not.")
        return {"sdtype": sdtype, "datetime_format" if sdtype == "datetime" else "regex_format": format}
    if sdtype in ("datetime", "id"):
        return as_dates(column) if sdtype == "datetime" else as_id(column)
    return {"sdtype": sdtype} if sdtype in LEARNED else made_up(sdtype)
