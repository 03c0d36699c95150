"""What a row of a series is told of its moment, which is given and never drawn."""

from __future__ import annotations

from ..columns.layout import Floats
from ..drawing.pipeline import as_context
from ..rules.expressions import DAY, Values


def calendar_of(name: str, moments: Floats) -> Values:
    """With the parts that a network could not tell from a date's place among all dates."""
    days = moments // DAY
    parts = {"hour": moments % DAY / 3_600, "weekday": (days + 3) % 7, "season": days % 365.2425}
    return {as_context(name): moments} | {as_context(f"{part} of {name}"): values for part, values in parts.items()}
