"""Which teacher a table gets. Trees win on mixed columns and tell less of each person; the network wins on shapes."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import torch

from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.drawing.pipeline import is_context

from ...diffusion.rows import Rows
from ...diffusion.sizing import SMALL_TABLE
from ...measures.fidelity import detect
from .conditionals import on_one_thread
from .network import NetworkTeacher
from .trees import TreeTeacher

FEWEST_ROWS, MOST_FIELDS, MOST_CELLS = 25, 128, 1_000_000  # for trees
PEOPLE_FOR_A_FIELD = 150  # with fewer, even a network's student tells who they were
NARROW, LONG_FAMILY = 4, 100  # fields and rows: curves in time, whose levels drift under trees
SECONDS_FOR_A_FIELD = 2.0  # that a limit on the time must leave to trees
PEOPLE_FOR_A_NUMBER, HEARD = 100, 1_000  # trees hear all people if there are so many; and never fewer than that
UNBEATEN = 0.46  # no network is detected less: rows with the very marginals of the real ones lie a little under 0.5
MARGIN = 0.02  # in favour of the trees, since a network's detection is lowered by what it has memorised

Kind = Literal["trees", "diffusion"]
Teacher = TreeTeacher | NetworkTeacher


def candidates(rows: Rows, layout: Layout, seconds: float | None, *, is_short: bool) -> list[Kind]:
    """Trees take their own time, so a fit that is meant to be short has none."""
    fields = sum(not is_context(field.column) for field in layout.fields)
    is_short |= seconds is not None and seconds < SECONDS_FOR_A_FIELD * fields
    if is_short or len(rows) < FEWEST_ROWS or fields > MOST_FIELDS or len(rows) * fields > MOST_CELLS:
        return ["diffusion"]
    if fields <= NARROW and len(rows) >= LONG_FAMILY * rows.family_count:
        return ["diffusion"]
    if rows.family_count < PEOPLE_FOR_A_FIELD * fields:
        return ["trees"]
    return ["trees", "diffusion"] if len(rows) < SMALL_TABLE and rows.families is None else ["diffusion"]


def heard_by_trees(rows: Rows, seed: int) -> Rows:
    """Numbers of many values add up to a person's fingerprint. The luck of a random share of the people drowns it."""
    own = slice(rows.low.shape[1] - rows.context_numbers)
    fine = int(((rows.low == rows.high)[:, own].float().mean(0) > 0.5).sum())
    families = torch.arange(len(rows)) if rows.families is None else rows.families
    count = int(families.max()) + 1
    wanted = max(HEARD, count**2 / (PEOPLE_FOR_A_NUMBER * max(1, fine)))
    is_heard = torch.randperm(count, generator=torch.Generator().manual_seed(seed))[families] < wanted
    return replace(rows.take(is_heard.nonzero()[:, 0]), families=None if rows.families is None else families[is_heard])


@on_one_thread
def detection(teacher: Teacher, real: Rows, seed: int) -> float:
    random, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    ours, theirs = (
        pd.DataFrame(torch.cat([rows.scores(generator), rows.codes], 1).numpy()).rename(columns=str)
        for rows in (real, teacher.draw(len(real), random))
    )
    return detect(ours, theirs, list(map(str, ours))[real.low.shape[1] :]).auc
