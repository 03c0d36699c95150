"""Whole families of a seed's database: noise by block of roots, keys by row number."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import onnxruntime
import pandas as pd

from ._networks import BLOCK, SHARED, Networks
from .core.columns.cells import Request
from .core.columns.column import Column
from .core.columns.layout import Positions
from .core.drawing.batches import in_order
from .core.drawing.pipeline import empty, is_of_family, join
from .core.drawing.requests import as_conditions, check_conditions
from .core.families.blocks import BLOCK_ROWS, Blocks
from .core.families.drawing import Drawing
from .core.families.keys import Tables
from .core.families.orders import Addresses, with_conditions
from .core.families.restoring import RESTORATION, Restored
from .core.families.sequences import joined
from .core.families.shown_rules import shown_rules
from .core.formats.records import COLUMN
from .core.values.generators import check_stock
from .core.values.mending import Mender


@dataclass(frozen=True)
class Block:
    tables: Tables
    owners: dict[str, Positions]
    numbers: dict[str, int]  # of each table's first row

    def part(self, first: int, last: int) -> Tables:
        owners = {name: each[self.tables[name].index] for name, each in self.owners.items()}
        own = {name: self.tables[name][(first <= each) & (each < last)] for name, each in owners.items()}
        return {**self.tables, **own}


class Stream:
    """The rows that calls without a seed have used up."""

    def __init__(self, seed: int) -> None:
        self.seed, self.spent, self.lock = seed, Counter[tuple[str, str]](), threading.Lock()

    def claim(self, table: str, column: str, count: int) -> int:
        with self.lock:
            self.spent[table, column] += count
            return self.spent[table, column] - count


class Families(Networks):
    def __init__(self, session: onnxruntime.InferenceSession, description: Mapping[str, Any], device: str) -> None:
        super().__init__(session, description, device)
        self.joined = description["joined"]
        columns = {name: list(map(COLUMN.read, data["columns"])) for name, data in description["kept"]}
        columns |= {name: list(pipeline.columns.values()) for name, pipeline in self.pipelines.items()}
        self.columns = {name: [each for each in columns[name] if not is_of_family(each.name)] for name in self.plan}
        self.restoration = RESTORATION.read(stored) if (stored := description.get("restoration")) else None
        for name, shown in self.restoration.columns.items() if self.restoration else ():
            drawn = {each.name: each for each in self.columns.pop(name, [])}
            needs = self.restoration and self.restoration.requirements.get(name)
            self.columns[name] = [
                drawn[each.name] if needs and each.name not in needs.foreign else each for each in shown
            ]
        for name in self.restoration.implied if self.restoration else ():
            del self.columns[name]
        mains = {name: each.main for name, each in self.plan.items() if each.main}
        counts = {name: self.pipelines[main.parent].columns[main.count] for name, main in mains.items()}
        largest = {name: int(max(column.bounds or [0])) for name, column in counts.items()}
        late = [each.key for each in self.restoration.late] if self.restoration else []
        self.blocks = Blocks(self.plan, largest, late, description.get("block_rows", BLOCK_ROWS))
        links = [link for table in self.plan.values() for link in table.links]
        self.addresses = Addresses({name: self.pipelines[name].columns.values() for name in self.blocks.own}, links)
        self.shared = lru_cache(maxsize=2)(self._draw_shared)

    def info(self) -> dict[str, Any]:
        keys = self.restoration.keys if self.restoration else [key for each in self.plan.values() for key in each.links]
        copies = self.restoration.copies if self.restoration else []
        return {
            "root": self.blocks.root,
            "block_roots": self.blocks.size,
            "tables": {
                name: {
                    "drawn": "by root" if name in self.blocks.own else "once" if pipeline else "never",
                    "columns": {each.header: each.dtype["name"] for each in self.columns[name]},
                    "foreign_keys": {", ".join(key.columns): key.parent for key in keys if key.child == name},
                    "constraints": [each.name for each in pipeline.constraints + pipeline.checks] if pipeline else [],
                    "rules": [each["rule"] for each in shown_rules(self.plan, name, pipeline, copies)]
                    if pipeline
                    else [],
                }
                for name in self.columns
                for pipeline in [self.pipelines.get(name)]
            },
        }

    def shown_columns(self) -> dict[str, list[Column]]:
        """Of the tables that the user gets."""
        if not self.joined:
            return self.columns
        columns = {each.name: each for table in reversed(self.columns.values()) for each in table}
        return {self.joined["name"]: [columns[str(header)] for header in self.joined["headers"]]}

    def shared_names(self) -> list[str]:
        return [name for name in self.columns if name not in self.blocks.own]

    def menders(self) -> dict[str, Mender]:
        """For one call. No two blocks share a parent of their own, so a key to one cannot repeat between them."""
        menders = {}
        for name, needs in self.restoration.requirements.items() if self.restoration else ():
            keys = self.restoration.learned(name) if self.restoration else ()
            local = [key.columns for key, _ in keys if key.parent in self.blocks.own]
            if name in self.blocks.own:
                menders[name] = Mender(needs, self.pipelines[name].columns, local)
        return menders

    def requests(self, conditions: Mapping[Hashable, Any]) -> dict[str, Request]:
        """One checked row for each table that has conditions."""
        pipelines = self.pipelines
        return {
            name: check_conditions(
                pipelines[name], as_conditions(own, 1), enforce_bounds=pipelines[name].enforce_bounds
            )
            for name, own in self.addresses.by_table(conditions).items()
        }

    def check(self, roots: int, start: int, stream: Stream | None) -> None:
        """Whatever can be refused before any row is drawn."""
        size = self.blocks.size
        if self.blocks.is_entangled and start % size:
            raise ValueError(f"its families refer to each other, so `start` must be a multiple of {size:,}")
        block, rest = divmod(start + roots - 1, size)
        for name in self.blocks.own if roots else ():
            foreign = {link.column for link in self.plan[name].links}
            for each in self.pipelines[name].generators:
                if each.unique and each.stock is not None and each.column not in foreign:
                    if stream:
                        spent, wanted = stream.spent[name, each.column], self.blocks.share(name, 0, roots)
                    else:
                        spent, wanted = block * self.blocks.stride(name), self.blocks.share(name, 0, rest + 1)
                    check_stock(f"{name}.{each.column}", each.stock, spent, wanted)

    def _draw_shared(self, seed: int) -> tuple[Drawing, Restored | None]:
        drawing = self.drawing(seed, (SHARED,), lambda *_: 0)
        drawing.draw(self.blocks.shared_orders())
        restored = Restored.start(self.restoration) if self.restoration else None
        for name, needs in restored.restoration.requirements.items() if restored else ():
            if restored and name in self.blocks.shared:
                restored.add(name, drawing.finished, Mender(needs, self.pipelines[name].columns))
        if restored:
            restored.fill_late_keys(restored.tables)
        return drawing, restored

    def _restored(self, seed: int, block: Block, menders: Mapping[str, Mender]) -> Block:
        if not (shared := self.shared(seed)[1]):
            return block
        restored = shared.copy()
        for name, mender in menders.items():
            restored.add(name, block.tables, mender, block.numbers[name])
        restored.fill_late_keys(menders)
        return replace(block, tables=restored.tables)

    def _block(
        self, seed: int, first: int, roots: int, stream: Stream | None, conditions: Mapping[str, Request]
    ) -> Block:
        def claim(name: str, column: str, count: int) -> int:
            return stream.claim(name, column, count) if stream else first // self.blocks.size * self.blocks.stride(name)

        drawing = self.drawing(seed, (BLOCK, first), claim).beside(self.shared(seed)[0])
        tables = drawing.draw(with_conditions(self.plan, self.blocks.orders(first, roots), conditions))
        numbers = {name: claim(name, "", len(tables[name])) for name in self.blocks.own}
        return Block(tables, self.blocks.owners(drawing.database, roots), numbers)

    def parts(
        self,
        seed: int,
        wanted: range,
        end: int,
        chunk: int,
        threads: int,
        stream: Stream | None,
        conditions: Mapping[str, Request],
    ) -> Iterator[Tables]:
        """The `wanted` roots of a call that ends at `end`, with their families. No part spans two blocks."""
        size = self.blocks.size

        def draw(first: int) -> tuple[int, Block]:
            # A seeded family must not depend on the call's size, so whole blocks are drawn wherever a part will do.
            roots = min(size, end - first) if stream or self.blocks.is_entangled else size
            return first, self._block(seed, stream.claim("", "", roots) if stream else first, roots, stream, conditions)

        starts = range(wanted.start // size * size, wanted.stop, size) if wanted else range(0)
        menders = self.menders()
        for first, drawn in in_order(draw, starts, threads):
            block = self._restored(seed, drawn, menders)
            low, high = max(wanted.start, first) - first, min(wanted.stop, first + size) - first
            yield from (block.part(edge, min(edge + chunk, high)) for edge in range(low, high, chunk))

    def whole(self, seed: int, parts: list[Tables], *, with_shared: bool) -> dict[str, pd.DataFrame]:
        """As the user gets them, with every table."""
        tables, (drawing, restored) = {}, self.shared(seed)
        for name, columns in self.columns.items():
            if name in self.blocks.own:
                frames = [part[name] for part in parts if len(part[name])]
                rows = join(columns, frames) if frames else empty(columns)
            else:
                # The first block has filled their keys to its own rows.
                shared = parts[0] if parts else restored.tables if restored else drawing.finished
                rows = shared[name].iloc[: None if with_shared else 0]
            tables[name] = rows.reset_index(drop=True)
        return {self.joined["name"]: joined(tables, **self.joined)} if self.joined else tables
