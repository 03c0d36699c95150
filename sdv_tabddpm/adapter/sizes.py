"""Tables of related synthesizers grow by one scale, which will not do after a fit on a part of some of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from .related import TabDDPMMultiTableSynthesizer


def set_sizes(synthesizer: TabDDPMMultiTableSynthesizer, rows: Mapping[str, int]) -> None:
    """The rows that a scale of 1 gives."""
    assert synthesizer._families is not None
    plan = {name: replace(table, rows=rows[name]) for name, table in synthesizer._families.plan.items()}
    synthesizer._families = replace(synthesizer._families, plan=plan)
