"""The networks of an export that has one for each of several tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from ._rows import RowSource
from .core.columns.cells import Request
from .core.columns.column import as_series
from .core.drawing.chain import Chain, open_session
from .core.drawing.described import DescribedPipeline
from .core.families.drawing import Drawing
from .core.families.plan import read_plan
from .core.families.turns import Drawer

Claim = Callable[[str, str, int], int]  # for a table, a column and a count: the first of so many unused row numbers
SHARED, BLOCK, KEYS, GIVEN = range(4)  # separate streams of one seed


class Networks:
    def __init__(self, session: onnxruntime.InferenceSession, description: Mapping[str, Any], device: str) -> None:
        self.plan, self.kept = read_plan(description["plan"]), dict(description["kept"])
        graphs = session.run([each["output"] for each in description["networks"]], {})
        self.networks: dict[tuple[str, str], tuple[Chain, DescribedPipeline]] = {}
        for each, graph in zip(description["networks"], graphs, strict=True):
            chain = Chain(open_session(graph.tobytes(), device), each["chain"], device)
            self.networks[each["of"], each["draws"]] = chain, DescribedPipeline(each["table"])
        self.pipelines = {name: pipeline for (name, job), (_, pipeline) in self.networks.items() if job == "rows"}

    def drawing(self, seed: int, key: tuple[int, ...], claim: Claim) -> Drawing:
        """Its noise is the stream `key` of the seed."""
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))

        def draw(name: str, job: str, request: Request) -> pd.DataFrame:
            if (name, job) not in self.networks:
                return pd.DataFrame()
            return RowSource(*self.networks[name, job], int(random.integers(2**63)), 0, 1).plain(request)

        def generate(name: str, column: str, count: int) -> pd.Series:
            entropy = np.random.SeedSequence(seed, spawn_key=(KEYS, list(self.plan).index(name)))
            own_seed, first = int(entropy.generate_state(1, np.uint64)[0]), claim(name, column, count)
            source = RowSource(*self.networks[name, "rows"], own_seed, first, 1)
            return as_series(source.generate(column, range(count)))

        drawers = {
            name: Drawer(pipeline, partial(draw, name, "rows"), partial(draw, name, "wishes"), partial(generate, name))
            for name, pipeline in self.pipelines.items()
        }
        return Drawing.start(self.plan, self.kept, drawers, random)
