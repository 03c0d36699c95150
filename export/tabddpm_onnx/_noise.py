"""The starting values and noise that a reverse chain is fed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._layout import Known

FILLS = ("zeros", "normal", "uniform", "stratified", "unknown")


def fill(tensor: Mapping[str, Any], known: Known, random: np.random.Generator) -> NDArray[Any]:
    """One of the tensors that a file lists, for as many rows as `known` has."""
    shape = (len(known), tensor["width"])
    match tensor["fill"]:
        case "zeros":
            return np.zeros(shape, dtype=tensor["dtype"])
        case "normal":
            return random.standard_normal(shape, dtype=np.float32)
        case "uniform":
            return random.random(shape, dtype=np.float32)
        case "stratified":
            turns = random.random(shape, dtype=np.float32).argsort(axis=1, kind="stable").astype(np.float32)
            return (turns + random.random((len(known), 1), dtype=np.float32)) / np.float32(shape[1])
    return np.ascontiguousarray(known.numbers if tensor["name"] == "known_numbers" else known.codes)
