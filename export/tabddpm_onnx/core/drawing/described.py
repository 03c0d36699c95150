"""The pipeline that needs only a JSON description, as an export holds it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns.column import as_frame, dtype_from
from ..columns.constraints import CONSTRAINTS
from ..columns.decoders import DECODERS, Decoder, limit
from ..columns.layout import Floats, Positions
from ..formats.entries import build
from ..formats.records import COLUMN, REQUIREMENTS, read_layout
from ..values.generators import GENERATORS, Fake, Generator
from ..values.lexicon import Lexicon
from .pipeline import Pipeline


class DescribedPipeline(Pipeline):
    def __init__(self, description: Mapping[str, Any]) -> None:
        lexicon = Lexicon(**description.get("lexicon", {}))
        super().__init__(
            [COLUMN.read(column) for column in description["columns"]],
            read_layout(description["layout"]),
            [build(CONSTRAINTS, entry) for entry in description["constraints"]],
            [build(CONSTRAINTS, entry) for entry in description["checks"]],
            description["rewritten"],
            description["native"],
            lexicon,
        )
        self.entries = {entry["column"]: entry for entry in description["decoders"]}
        self.decoders: dict[str, Decoder] = {name: build(DECODERS, entry) for name, entry in self.entries.items()}
        generators = (build(GENERATORS, entry) for entry in description["generators"])
        self.generators: list[Generator] = [
            replace(each, lexicon=lexicon) if isinstance(each, Fake) else each for each in generators
        ]
        self.random_nulls: dict[str, float] = description["random_nulls"]
        self.enforce_bounds: bool = description["enforce_bounds"]
        self.requirements = REQUIREMENTS.read(needs) if (needs := description.get("requirements")) else None
        for column in self.columns.values():
            dtype_from(column.dtype)  # fail on opening, not on sampling, if it needs pyarrow

    def encode(self, name: str, values: pd.Series) -> Mapping[str, Any]:
        return self.decoders[name].encode(values) if name in self.decoders else {}

    def outputs(self, name: str) -> list[str]:
        return list(self.entries[name]["outputs"]) if name in self.entries else []

    def decode_arrays(self, processed: dict[str, Floats]) -> dict[str, NDArray[Any]]:
        columns = {}
        for name, decoder in self.decoders.items():
            values, limits = np.asarray(decoder.decode(processed)), self.entries[name]["limits"]
            columns[name] = limit(values, **limits) if limits else values
        return columns

    def decode(self, processed: dict[str, Floats], rows: Positions) -> pd.DataFrame:
        return as_frame(self.decode_arrays(processed), pd.RangeIndex(len(rows)))

    def rebuild(self, frame: pd.DataFrame) -> pd.DataFrame:
        for constraint in reversed(self.constraints):
            frame = constraint.reverse(frame)
        return frame
