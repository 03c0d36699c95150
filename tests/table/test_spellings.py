"""Numbers and dates as people write them: what they are read as, and that they are written back alike."""

import numpy as np
import pandas as pd
import pytest

from sdv_tabddpm.table.dates import AmbiguousDatesError, find_date_form, guess_format
from sdv_tabddpm.table.numbers import AmbiguousNumbersError, find_number_form


@pytest.mark.parametrize(
    "cells",
    [
        {"$1,234.50": 1234.5, "-$5.00": -5, "$0.07": 0.07},
        {"$1,234.50 ": 1234.5, "($5.00)": -5, "$ - ": 0},
        {"1.234,50 €": 1234.5, "-7,00 €": -7},
        {"1\xa0234,5": 1234.5, "12": 12},
        {"CHF 1'234.05": 1234.05, "CHF 3.00-": -3},
        {"Rs. 12,34,567": 1234567, "Rs. 1,000": 1000},
        {"12.5%": 12.5, "\u22123%": -3},
        {"+1.5": 1.5, "-2.0": -2},
        {"1,200,000": 1200000, "950": 950},
        {"0,125": 0.125, "1,234": 1.234},
        {"£5": 5, "£5.50": 5.5},
        {"31": 31, "-": np.nan, "45": 45},
        {"9,007,199,254,740,993": 2**53 + 1},
    ],
    ids=lambda cells: ascii(next(iter(cells))),
)
def test_numbers_are_read_and_written_alike(cells):
    text = pd.Series(list(cells))
    form = find_number_form(text, None)
    np.testing.assert_array_equal(form.parse(text), list(cells.values()))
    assert form.render(form.parse(text)).tolist() == list(cells)


@pytest.mark.parametrize(("cell", "dot", "comma"), [("1,234", 1234, 1.234), ("1.234 €", 1.234, 1234)])
def test_a_mark_that_could_be_either_needs_settling(cell, dot, comma):
    text = pd.Series([cell])
    with pytest.raises(AmbiguousNumbersError, match=cell):
        find_number_form(text, None)
    assert [find_number_form(text, mark).parse(text)[0] for mark in ".,"] == [dot, comma]


@pytest.mark.parametrize(
    "odd",
    [["3+"], ["<5"], ["$5", "€5"], ["5%"], ["1.5", "2,5"], ["007"], ["CAD-104"], ["1.2.3"], ["2021-01"], ["no"] * 9],
    ids=str,
)
def test_what_is_not_numbers_is_refused(odd):
    with pytest.raises(ValueError, match=r"\w") as caught:
        find_number_form(pd.Series([*map(str, range(50)), *odd]), None)
    assert caught.type is ValueError


@pytest.mark.parametrize(
    "cells",
    [
        {"12.5 kg": 12.5, "-3.0 kg": -3},
        {"1,200 sq ft": 1200, "950 sq ft": 950, "1,000,000 sq ft": 10**6},
        {"80m2": 80, "7m2": 7},
        {"1 day": 1, "2 days": 2, "0 days": 0},
        {"37:05": 133_500, "0:07": 420, "-1:30": -5400},
        {"37:05:09": 133_509, "00:07:00": 420},
        {"1:02.50": 62.5, "75:00.01": 4500.01},
        {"1 day, 2:00:00": 93_600, "2 days, 0:00:00.500000": 172_800.5, "0:00:01": 1, "-1 day, 23:00:00": -3600},
        {"2 days 03:00:00": 183_600, "0 days 00:01:00": 60, "1 days 00:00:00": 86_400},
    ],
    ids=lambda cells: next(iter(cells)),
)
def test_measures_and_durations_are_read_and_written_alike(cells):
    text = pd.Series(list(cells))
    form = find_number_form(text, None, is_declared=True)
    assert form.parse(text).tolist() == list(cells.values())
    assert form.render(form.parse(text)).tolist() == list(cells)


def test_error_cells_and_a_stray_word_hold_no_number():
    text = pd.Series([*map(str, range(20)), "kg/m3", "n/a", None, "#N/A", "#N/A", *["#DIV/0!"] * 5])
    form = find_number_form(text, None)
    assert form.parse(text).dropna().tolist() == list(range(20))
    assert set(form.strays(text)) == {"kg/m3", "#DIV/0!", "#N/A"}


@pytest.mark.parametrize(
    ("format", "cells"),
    [
        ("%H:%M", ["8:05", "13:00", "0:07"]),
        ("%H:%M:%S", ["08:05:01", "13:00:00"]),
        ("%I:%M %p", ["1:30 PM", "12:05 AM"]),
        ("%I%p", ["1pm", "11am"]),
        ("%m/%d/%y", ["1/5/09", "12/25/10", "3/14/10"]),
        ("%d.%m.%y", ["08.11.19", "25.12.19"]),
        ("%d.%m.%Y %H:%M", ["8.1.2019 7:05", "25.12.2019 17:00"]),
        ("%d-%b-%y", ["05-JAN-21", "17-MAR-04"]),
        ("%d-%b-%y", ["5-Jan-21", "17-Mar-04"]),
        ("%m/%d/%y %I:%M %p", ["1/5/19 1:30 PM", "1/25/19 11:00 AM"]),
        ("%y-%m-%d", ["98-01-13", "98-02-03"]),
        ("%y%m%d", ["930101", "981231"]),
        ("%d%m%y", ["130199", "10298"]),
        ("%d%m%Y", ["13012020", "01022020"]),
        ("%Y-%m-%d %H:%M:%S.%f%z", ["2024-01-31 09:30:00+01", "2024-01-31 09:30:00.125+01"]),
        ("%Y%m", ["202001", "202112"]),
        ("%d-%m-%Y %H.%M", ["13-01-2021 9.05", "14-01-2021 17.30"]),
        ("%Y-%m-%d %H.%M.%S", ["2021-01-13 09.05.01", "2021-01-14 17.30.59"]),
        ("%Y-%m-%d %H:%M:%S.%f", ["2024-01-31", "2024-01-31 09:30:01", "2024-01-31 09:30:00.25"]),
        ("%Y-%m-%dT%H:%M:%S.%f%z", ["2024-01-31T09:30:00Z", "2024-01-31T09:30:00.125Z"]),
    ],
)
def test_dates_are_read_and_written_alike(format, cells):
    text = pd.Series(cells)
    form = find_date_form(text, None)
    assert form.format == format
    assert form.render(form.parse(text)).tolist() == cells


def test_day_first_settles_only_what_is_open():
    text = pd.Series(["01/02/21", "03/04/21"])
    with pytest.raises(AmbiguousDatesError):
        guess_format(text)
    assert [guess_format(text, day_first) for day_first in (True, False)] == ["%d/%m/%y", "%m/%d/%y"]
    assert guess_format(pd.Series(["2021-02-01", "9999-12-31"]), True) == "%Y-%m-%d"
    with pytest.raises(AmbiguousDatesError):
        guess_format(pd.Series(["21-01-13", "21-01-14"]))
