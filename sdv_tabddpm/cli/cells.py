"""Turn a CSV column's text into numbers, where that is beyond doubt."""

from __future__ import annotations

import sys

import pandas as pd

NULL_WORDS = ["na", "n/a", "#n/a", "nan", "null", "none"]  # only among numbers: "NA" may be Namibia
NUMBER = r"[-+]?(?:(?:0|[1-9]\d{0,17})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?[iI]nf"
GROUPED_NUMBER = "[-+]?[0-9]{1,3}(?:[,. '\xa0][0-9]{3})+(?:[.,][0-9]+)?"


def typed(cells: pd.Series, decimal: str, is_text: bool) -> pd.Series:
    """Numbers if every cell is one. A leading zero marks a code, which stays text."""
    text = cells.astype(object).where(cells != "", None)  # type: ignore[call-overload]
    present = cells[(cells != "") & ~cells.str.lower().isin(NULL_WORDS)]
    if present.empty:
        return text
    # Swapped, so that a dot in a file of decimal commas is not read as a decimal mark.
    dotted = present if decimal == "." else present.str.translate(str.maketrans(",.", ".,"))
    is_number = dotted.str.fullmatch(NUMBER)
    if is_number.all():
        is_whole = not dotted.str.contains("[.eEf]").any()
        numbers = dotted.str.removeprefix("+").astype(object).astype("int64" if is_whole else "float64")
        return numbers.astype("Int64" if is_whole and len(numbers) < len(cells) else numbers.dtype).reindex(cells.index)
    others = present[~is_number]
    if not is_text:
        if others.str.fullmatch(r"[-+]?\d+[.,]\d+(?:[eE][-+]?\d+)?").all() and not others.str.match(r"0\d").any():
            mark = "," if decimal == "." else "."
            raise ValueError(
                f"column {cells.name!r} has values like {others.iloc[0]!r}. Pass --decimal {mark} if that is a decimal "
                "mark, remove it if it groups thousands, or give the column another sdtype with --metadata."
            )
        if others.str.fullmatch(GROUPED_NUMBER).all() and is_number.any():
            raise ValueError(f"column {cells.name!r} groups thousands, as in {others.iloc[0]!r}. Save it without.")
        if is_number.mean() >= 0.9 and present.nunique() > 20 and not others.str.match(r"0\d").any():
            print(f"warning: column {cells.name!r} is read as text, because of {others.iloc[0]!r}.", file=sys.stderr)
    distinct = present.drop_duplicates()
    twins = distinct[distinct.str.normalize("NFKC").str.casefold().duplicated(keep=False)]
    if len(twins):
        print(
            f"warning: column {cells.name!r} spells values in several ways, such as {twins.iloc[-1]!r}. "
            "Each spelling counts as a category.",
            file=sys.stderr,
        )
    return text
