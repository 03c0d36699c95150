"""Seeds for many cells, and small draws from one cell's stream of uniform numbers."""

from __future__ import annotations

import string
from bisect import bisect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Luck = Callable[[], float]
Item = TypeVar("Item")

ONSETS = [*"bcdfghklmnprstvbdlmnrst", "br", "ch", "cl", "cr", "dr", "fl", "gr", "pr", "sh", "st", "tr"]
VOWELS, CODAS = "aeiouaeioae", [""] * 12 + [*"lnrnrs"]
ALPHABETS = {"9": string.digits, "A": string.ascii_uppercase, "a": string.ascii_lowercase}


def scramble(words: Bits, key: np.uint64 | Bits) -> Bits:
    """The SplitMix64 finaliser."""
    words = words + key
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def streams(count: int) -> Bits:
    """Keys for `scramble`, under which one seed gives independent ones."""
    return np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def seeds_of(cells: NDArray[Any]) -> Bits:
    return np.asarray(pd.util.hash_array(np.array(list(map(str, cells)), dtype=object), categorize=False))


def any_of(items: Sequence[Item], luck: Luck) -> Item:
    return items[int(luck() * len(items))]


def place_by(running: Sequence[float], luck: Luck) -> int:
    """`running` are the sums of the weights so far."""
    return min(bisect(running, luck() * running[-1]), len(running) - 1)


def between(points: Sequence[float], luck: Luck) -> float:
    """`points` are evenly spaced quantiles."""
    place, part = divmod(luck() * (len(points) - 1), 1)
    return points[int(place)] + part * (points[min(int(place) + 1, len(points) - 1)] - points[int(place)])


def invented_word(luck: Luck, letters: str = "") -> str:
    """One that can be said, or else of the `letters` of another script."""
    if letters:
        return "".join(any_of(letters, luck) for _ in range(4 + int(4 * luck())))
    syllables = (any_of(ONSETS, luck) + any_of(VOWELS, luck) + any_of(CODAS, luck) for _ in range(2 + (luck() < 0.3)))
    return "".join(syllables)


def in_shape(shape: str, luck: Luck) -> str:
    """Each 9, A and a becomes any digit or letter. A number starts with no zero."""
    filled = "".join(any_of(ALPHABETS[each], luck) if each in ALPHABETS else each for each in shape)
    return any_of("123456789", luck) + filled[1:] if shape.startswith("99") else filled
