"""The many forms of a date column, to and from naive nanosecond timestamps (UTC if it has a zone)."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .markers import ISO, ORDINARY_YEARS, stand_ins, stood_for

# From coarse to fine, each with half its length.
RESOLUTIONS = {
    "Y": np.timedelta64(182, "D"),
    "M": np.timedelta64(15, "D"),
    "D": np.timedelta64(12, "h"),
    "h": np.timedelta64(30, "m"),
    "m": np.timedelta64(30, "s"),
    "s": np.timedelta64(500, "ms"),
    "ms": np.timedelta64(500, "us"),
    "us": np.timedelta64(500, "ns"),
    "ns": np.timedelta64(0, "ns"),
}

NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")
MAX_MICROS = 2**63 // 1000 - 1  # that 64 bits hold as nanoseconds
CLOCK_DAY = date(1900, 1, 1)  # strptime's day for a time that has none
SERIAL_DAY = datetime(1899, 12, 30)  # from which spreadsheets count their days

# Spellings that strptime reads and strftime does not write.
SPELLINGS: dict[str, tuple[str, Any]] = {
    "milliseconds": (r"(\.\d{3})\d{3}", r"\1"),
    "milliseconds_without_dot": (r"(?<=\d{17})\d{3}$", ""),
    "offset_with_colon": (r"([+-]\d\d)(\d\d)$", r"\1:\2"),
    "zulu": (r"\+00:?00$", "Z"),
    "offset_in_hours": (r"(?<=:\d\d)([.\d]*[+-]\d\d):?00$", r"\1"),
    "unpadded_first": (r"^0(?=\d\D)", ""),
    "unpadded_before_year": (r"(^|[/.-] ?)0(?=\d[/.-])", r"\1"),
    "unpadded_date": (r"(^|[/.-])0(?=\d[/.-]|\d$|\d )", r"\1"),
    "unpadded_hour": (r" 0(?=\d(?::|\.\d\d| ?[AP]M))", " "),
    "unpadded_day_after_month": (r"(?<=[a-z] )0(?=\d\b(?!:))", ""),
    "lower_case_half_day": (r"[AP]M\b", lambda found: found[0].lower()),
    "upper_case": (r"[a-z]+", lambda found: found[0].upper()),
    "unpadded_digits": (r"^0+(?=\d+$)", ""),
    "without_trailing_zeros": (r"(:\d\d\.\d+?)0+(?!\d)", r"\1"),
    "without_zero_fraction": (r"(?<=:\d\d)\.0+(?!\d)", ""),
    "without_zero_seconds": (r"(?<=[ T]\d\d:\d\d):00(?![.\d])", ""),
    "without_midnight": (r"[ T]00:00(?::00)?$", ""),
}


def padded(format: str) -> str:
    """Without the marks of `%-d` and `%#d`, which only some systems know."""
    return format.replace("%-", "%").replace("%#", "%")


def zone_from(zone: str | int) -> str | tzinfo:
    return zone if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def as_instants(values: pd.Series) -> pd.Series:
    if values.dt.tz is not None:
        values = values.dt.tz_convert("UTC").dt.tz_localize(None)
    return values.astype("datetime64[ns]")


def durations_of(seconds: ArrayLike) -> NDArray[np.timedelta64]:
    """To the microsecond, with NaT for NaN. pandas' own conversion of floats overflows now and then on a NaN."""
    micros = np.round(np.asarray(seconds, dtype=float) * 1e6)
    whole = np.nan_to_num(micros).clip(-MAX_MICROS, MAX_MICROS).astype("int64")
    return np.where(np.isnan(micros), np.timedelta64("NaT", "ns"), (1000 * whole).view("timedelta64[ns]"))


def instants_at(seconds: ArrayLike) -> NDArray[np.datetime64]:
    """`seconds` count from 1970."""
    return durations_of(seconds).view("datetime64[ns]")


def in_zone(instants: pd.Series, zone: str | int | None) -> pd.Series:
    return instants if zone is None else instants.dt.tz_localize("UTC").dt.tz_convert(zone_from(zone))


def to_clock(instants: pd.Series, zone: str | int | None) -> pd.Series:
    return in_zone(instants, zone).dt.tz_localize(None)


def from_clock(clock: pd.Series, zone: str | int | None) -> pd.Series:
    if zone is not None:
        standard_time = np.zeros(len(clock), dtype=bool)
        clock = clock.dt.tz_localize(zone_from(zone), ambiguous=standard_time, nonexistent="shift_forward")
    return as_instants(clock)


def unboxed(values: pd.Series) -> pd.Series:
    """The values of a `category` or pyarrow column in a dtype that all of pandas can work on."""
    if isinstance(values.dtype, pd.ArrowDtype):
        column = values.array.__arrow_array__()
        values = column.to_pandas(integer_object_nulls=True).set_axis(values.index).rename(values.name)
    if isinstance(values.dtype, pd.CategoricalDtype):
        dtype = values.cat.categories.dtype
        return values.astype(object if dtype.kind in "iub" and values.hasnans else dtype)
    return values


@dataclass(frozen=True)
class DateForm:
    style: Literal["timestamp", "date", "time", "text", "integer", "serial", "serial_text"]
    format: str | None
    spellings: list[str]
    zone: str | int | None  # a name, or seconds east of UTC
    resolution: str  # of the ordinary dates
    first_year: int | None = None  # of the hundred that two digits stand for
    markers: list[list[Any]] = field(default_factory=list)  # each common one's stand-in, and its text
    span: list[int] = field(default_factory=list)  # how far drawn ordinary dates reach, if there are markers
    has_rare_markers: bool = False  # they are never drawn, and any far-off date may be one
    is_uneven: bool = False  # ISO timestamps that leave out their zeros; `format` is that of the longest
    digits: int | None = None  # the decimals of a serial

    @property
    def has_markers(self) -> bool:
        return bool(self.markers) or self.has_rare_markers

    @property
    def is_serial(self) -> bool:
        return self.style.startswith("serial")

    def cells(self, values: pd.Series) -> tuple[pd.Series, str | None]:
        """The values that are not null, as text with its format, or as dates or timestamps with None."""
        present = unboxed(values).dropna()
        kind = pd.api.types.infer_dtype(present)
        if kind == "time":
            return present.map(lambda clock: datetime.combine(CLOCK_DAY, clock)), None
        if kind not in ("string", *NUMBER_KINDS):
            return present, None
        if self.is_serial and (days := pd.to_numeric(present, errors="coerce")).notna().all():
            seconds = (days.to_numpy(float) * 86_400).round().astype("int64").view("timedelta64[s]")
            return pd.Series(np.datetime64(SERIAL_DAY, "s") + seconds, present.index), None
        if kind != "string" or "unpadded_digits" in self.spellings:  # which have lost their leading zeros
            width = len(CLOCK_DAY.strftime((self.format or "").replace("%f", "")))
            cells = [(cell if kind == "string" else str(int(cell))).zfill(width) for cell in present]
            present = pd.Series(cells, present.index, object)
        return present, ISO if self.is_uneven else self.format or ISO

    def parse(self, values: pd.Series) -> pd.Series:
        """Read values in this form, or timestamps. Ones without a zone are in the column's zone."""
        cells, format = self.cells(values.reset_index(drop=True))
        markers = stand_ins(cells, format) if self.has_markers else pd.Series(dtype="int64")
        if not self.has_rare_markers and len(unknown := markers[~markers.isin(self._stand_ins)]):
            raise ValueError(f"{cells[unknown.index[0]]} is too far off, and the real data never has it")
        cells = cells.drop(markers.index)
        if format:
            parsed = self._in_century(pd.to_datetime(cells, format=format, utc="%z" in (self.format or "").lower()))
        else:
            parsed = pd.to_datetime(cells, utc=len(cells) > 0 and bool(getattr(cells.iloc[0], "tzinfo", None)))
        instants = np.full(len(values), np.datetime64("NaT", "ns"))
        instants[cells.index] = from_clock(parsed, self.zone) if parsed.dt.tz is None else as_instants(parsed)
        instants[markers.index] = markers.to_numpy().view("datetime64[ns]")
        return pd.Series(instants, values.index, name=values.name)

    def is_marker(self, instants: pd.Series) -> pd.Series:
        if self.has_rare_markers:
            return instants.notna() & ~instants.astype("datetime64[ns]").dt.year.isin(ORDINARY_YEARS)
        return instants.isin(self._stand_ins.view("datetime64[ns]"))

    def _rounded(self, instants: pd.Series) -> pd.Series:
        zone = self.zone if self.resolution in ("Y", "M", "D") else None
        clock = instants if zone is None else to_clock(instants, zone)
        rounded = (clock.to_numpy() + RESOLUTIONS[self.resolution]).astype(f"datetime64[{self.resolution}]")
        return from_clock(pd.Series(rounded.astype("datetime64[ns]"), index=instants.index), zone)

    def snap(self, instants: pd.Series) -> pd.Series:
        """Round to the real column's resolution. Beyond its ordinary dates there is nothing but its markers."""
        snapped = self._rounded(instants)
        if not self.has_markers:
            return snapped
        span = self._rounded(pd.Series(np.array(self.span, "datetime64[ns]")))
        anchors = np.sort([*self._stand_ins, *span.astype("int64")])
        nearest = anchors[np.searchsorted(anchors[:-1] // 2 + anchors[1:] // 2, instants.to_numpy().view("int64"))]
        is_ordinary = instants.between(*pd.to_datetime(self.span)) if self.span else False
        return snapped.where(instants.isna() | is_ordinary, pd.Series(nearest.view("datetime64[ns]"), instants.index))

    def render(self, instants: pd.Series) -> pd.Series:
        if not self.has_markers or not (is_marker := self.is_marker(instants).to_numpy()).any():
            return self._render(instants)
        read: Any = {"timestamp": pd.Timestamp, "date": date.fromisoformat, "integer": int}.get(self.style, str)
        read = (lambda text: self._serial(datetime.fromisoformat(text))) if self.is_serial else read
        texts = {each: self._text_of(stood_for(each)) for each in set(instants[is_marker].astype("int64"))}
        written = {stand_in: read(text) for stand_in, text in (texts | dict(self.markers)).items()}
        cells = self._render(instants.mask(is_marker)).to_numpy(dtype=object, copy=True)
        cells[is_marker] = [written[each] for each in instants[is_marker].astype("int64")]
        return pd.Series(cells, instants.index, object)

    def _text_of(self, moment: datetime) -> str:
        if self.format:
            return moment.strftime(self.format.replace("%Y", f"{moment.year:04}"))
        return (moment.date() if self.style == "date" else moment).isoformat()

    def _serial(self, moment: datetime) -> float | str:
        days = (moment - SERIAL_DAY) / timedelta(days=1)
        days = round(days) if self.digits == 0 else round(days, self.digits or 10)
        return days if self.style == "serial" else str(days).removesuffix(".0")

    def _render(self, instants: pd.Series) -> pd.Series:
        moments = in_zone(instants, self.zone)
        if self.style == "timestamp":
            return moments
        if self.style in ("date", "time"):
            return getattr(moments.dt, self.style).astype(object).where(moments.notna(), np.nan)
        # Dates repeat a lot and strftime is slow, so each is written once.
        codes, distinct = pd.factorize(moments)
        if self.is_serial:
            serials = list(map(self._serial, pd.DatetimeIndex(distinct).to_pydatetime()))
            return pd.Series(serials, dtype=object).reindex(codes).set_axis(instants.index)
        text = pd.Series(pd.DatetimeIndex(distinct).strftime(self.format or ""), dtype=object)
        for spelling in self.spellings:
            text = text.str.replace(*SPELLINGS[spelling], regex=True)
        written = pd.Series(list(map(int, text)), dtype=object) if self.style == "integer" else text
        return written.reindex(codes).set_axis(instants.index)

    @property
    def _stand_ins(self) -> Any:
        return np.array([stand_in for stand_in, _ in self.markers], dtype="int64")

    def _in_century(self, parsed: pd.Series) -> pd.Series:
        if self.first_year is None:
            return parsed
        centuries = (parsed.dt.year - self.first_year) // 100
        for count in set(centuries.dropna()) - {0}:
            parsed = parsed.mask(centuries == count, parsed - pd.DateOffset(years=100 * int(count)))
        return parsed
