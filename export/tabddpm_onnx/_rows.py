"""Rows of a seed's table: noise by block, keys by row number."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .core.columns.cells import Request
from .core.columns.column import as_series
from .core.columns.layout import CHANCE, Floats, Known, Positions
from .core.drawing.batches import BLOCK_ROWS, in_order
from .core.drawing.chain import Chain
from .core.drawing.completion import Pilot, complete
from .core.drawing.described import DescribedPipeline
from .core.drawing.pipeline import word_flag

_NOISE, _GENERATED = 0, 1  # separate streams of one seed


@dataclass(frozen=True)
class RowSource:
    """The rows of `seed` from number `first` on."""

    chain: Chain
    table: DescribedPipeline
    seed: int
    first: int
    threads: int
    pilot: Pilot | None = None

    def _draw(self, known: Known, rows: Positions, attempt: int) -> dict[str, Floats]:
        def noise(members: slice) -> np.random.Generator:
            block_start = self.first + int(rows[members.start]) // BLOCK_ROWS * BLOCK_ROWS
            return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(_NOISE, block_start, attempt)))

        def run(blocks: list[slice]) -> tuple[Any, ...]:
            parts = [(known[members], noise(members)) for members in blocks]
            coins = np.concatenate([random.random((len(part), len(self.table.random_nulls))) for part, random in parts])
            drawn = self.chain.run_together(parts)
            return *drawn, coins, np.concatenate([random.random(len(part)) for part, random in parts])

        # Later attempts are for a few rows of each block, which would not pay for a run of their own.
        batch = BLOCK_ROWS if self.chain.is_rowwise else 1
        edges = [0, *(np.flatnonzero(np.diff(rows // BLOCK_ROWS)) + 1).tolist(), len(rows)]
        batches = groupby(map(slice, edges, edges[1:]), lambda members: members.start // batch)
        results = in_order(run, [list(blocks) for _, blocks in batches], self.threads)
        numbers, codes, coins, chances = map(np.concatenate, zip(*results, strict=True))
        shares = self.table.random_nulls.items()
        nulls = {name: (coin < share).astype(float) for (name, share), coin in zip(shares, coins.T, strict=True)}
        return self.table.layout.decode(numbers, codes, known) | nulls | {CHANCE: chances}

    def generate(self, name: str, rows: range) -> NDArray[Any]:
        position, generator = next(pair for pair in enumerate(self.table.generators) if pair[1].column == name)
        entropy = np.random.SeedSequence(self.seed, spawn_key=(_GENERATED, position))
        return generator.generate(np.arange(self.first + rows.start, self.first + rows.stop, dtype=np.uint64), entropy)

    def plain(self, request: Request) -> pd.DataFrame:
        return complete(self.table, request, self._draw, pilot=self.pilot).whole(request.rows)

    def finished(self, request: Request, wanted: range) -> pd.DataFrame:
        """The `wanted` positions of the request, as the user gets them."""
        table, part = self.table, slice(wanted.start, wanted.stop)
        names = [generator.column for generator in table.generators]
        generated = {name: self.generate(name, wanted) for name in names if name not in request.cells}
        if request.cells or request.predicates or table.constraints or table.checks or table.rulebook.rules:
            plain = self.plain(request).iloc[part]
            plain.index = pd.RangeIndex(len(plain))  # `reset_index` would copy every cell
            made_up = {name: as_series(values) for name, values in generated.items()}
            made_up |= {
                name: request.cells[name].reindex(wanted).set_axis(plain.index)
                for name in names
                if name in request.cells
            }
            return table.restore(plain.assign(**made_up) if made_up else plain, request.take(np.array(wanted)).cells)
        # No row can be turned down, so none of the frames that track them is needed.
        processed = self._draw(table.layout.unknown(request.rows), np.arange(request.rows), 0)
        arrays = {name: values[part] for name, values in table.decode_arrays(processed).items()} | generated
        arrays = table.with_nulls(arrays, arrays)
        arrays |= table.made_up.cells(arrays, {})
        return pd.DataFrame(
            {
                each.header: each.finish(arrays[name], arrays.get(word_flag(name)))
                for name, each in table.columns.items()
            },
            copy=False,
        )
