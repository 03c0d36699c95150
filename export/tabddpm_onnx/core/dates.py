"""The many forms of a date column, to and from naive nanosecond timestamps (UTC if it has a zone)."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from typing import Any, Literal

import numpy as np
import pandas as pd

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

# Spellings that strptime reads and strftime does not write.
SPELLINGS: dict[str, tuple[str, Any]] = {
    "milliseconds": (r"(\.\d{3})\d{3}", r"\1"),
    "offset_with_colon": (r"([+-]\d\d)(\d\d)$", r"\1:\2"),
    "zulu": (r"\+00:?00$", "Z"),
    "unpadded_first": (r"^0(?=\d\D)", ""),
    "unpadded_before_year": (r"(^|[/.-] ?)0(?=\d[/.-])", r"\1"),
    "unpadded_date": (r"(^|[/.-])0(?=\d[/.-]|\d$|\d )", r"\1"),
    "unpadded_hour": (r" 0(?=\d(?::| ?[AP]M))", " "),
    "unpadded_day_after_month": (r"(?<=[a-z] )0(?=\d\b(?!:))", ""),
    "lower_case_half_day": (r"[AP]M\b", lambda found: found[0].lower()),
    "upper_case": (r"[a-z]+", lambda found: found[0].upper()),
}


def zone_from(zone: str | int) -> str | tzinfo:
    return zone if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def as_instants(values: pd.Series) -> pd.Series:
    if values.dt.tz is not None:
        values = values.dt.tz_convert("UTC").dt.tz_localize(None)
    return values.astype("datetime64[ns]")


@dataclass(frozen=True)
class DateForm:
    style: Literal["timestamp", "date", "text", "integer"]
    format: str | None
    spellings: list[str]
    zone: str | int | None  # a name, or seconds east of UTC
    resolution: str

    def parse(self, values: pd.Series) -> pd.Series:
        """Read values in this form, or timestamps. Ones without a zone are in the column's zone."""
        present = values.dropna()
        kind = pd.api.types.infer_dtype(present)
        if kind in ("integer", "floating", "mixed-integer-float"):
            present, kind = present.astype("int64").astype(str), "string"
        if kind == "string":
            has_zone = "%z" in (self.format or "").lower()
            parsed = pd.to_datetime(present, format=self.format or "ISO8601", utc=has_zone)
        else:
            parsed = pd.to_datetime(present, utc=len(present) > 0 and bool(getattr(present.iloc[0], "tzinfo", None)))
        if self.zone is not None and parsed.dt.tz is None:
            parsed = self._localize(parsed)
        return as_instants(parsed).reindex(values.index)

    def snap(self, instants: pd.Series) -> pd.Series:
        """Round to the resolution that the real column has."""
        by_calendar = self.zone is not None and self.resolution in ("Y", "M", "D")
        clock = self._in_zone(instants).dt.tz_localize(None) if by_calendar else instants
        rounded = (clock.to_numpy() + RESOLUTIONS[self.resolution]).astype(f"datetime64[{self.resolution}]")
        snapped = pd.Series(rounded.astype("datetime64[ns]"), index=instants.index)
        return as_instants(self._localize(snapped)) if by_calendar else snapped

    def render(self, instants: pd.Series) -> pd.Series:
        moments = self._in_zone(instants)
        if self.style == "timestamp":
            return moments
        if self.style == "date":
            return moments.dt.date.where(moments.notna(), np.nan)
        # Dates repeat a lot and strftime is slow, so each is written once.
        codes, distinct = pd.factorize(moments)
        text = pd.Series(pd.DatetimeIndex(distinct).strftime(self.format or ""), dtype=object)
        for spelling in self.spellings:
            text = text.str.replace(*SPELLINGS[spelling], regex=True)
        written = (text.astype("int64") if self.style == "integer" else text).reindex(codes)
        return written.set_axis(instants.index)

    def _in_zone(self, instants: pd.Series) -> pd.Series:
        if self.zone is None:
            return instants
        return instants.dt.tz_localize("UTC").dt.tz_convert(zone_from(self.zone))

    def _localize(self, clock: pd.Series) -> pd.Series:
        assert self.zone is not None
        standard_time = np.zeros(len(clock), dtype=bool)
        return clock.dt.tz_localize(zone_from(self.zone), ambiguous=standard_time, nonexistent="shift_forward")
