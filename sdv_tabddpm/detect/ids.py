"""A regular expression for ids that look like the real ones."""

from __future__ import annotations

import math
import re
import string
from collections import Counter
from itertools import groupby

import pandas as pd

from ..table.id_looks import bare, check_of

JUDGED_VALUES = 5_000
FEW_CHARACTERS = 4  # at one position: so few are part of the look, such as CA or US, or the digits of a year
SPARE = 2  # room for this many times the real ids
_ALPHABETS = {"9": string.digits, "A": string.ascii_uppercase, "a": string.ascii_lowercase}
_KINDS = {ord(character): kind for kind, alphabet in _ALPHABETS.items() for character in alphabet}


def _alphabets(ids: list[str], room: int) -> tuple[list[str], int]:
    """What may stand at each position of the commonest shape, and where its serial number ends."""
    if (
        len(set(map(len, ids))) == 1
        and all(re.fullmatch("[0-9a-f-]{12,}", each) for each in ids)
        and re.search("[a-f]", "".join(ids))
    ):
        return ["-" if character == "-" else string.hexdigits[:16] for character in ids[0]], len(ids[0])
    [(shape, count)] = Counter(each.translate(_KINDS) for each in ids).most_common(1)
    seen = [set(position) for position in zip(*(each for each in ids if each.translate(_KINDS) == shape), strict=True)]
    alphabets = [
        "".join(sorted(characters))
        if kind not in _ALPHABETS or len(characters) <= min(FEW_CHARACTERS, count / 4)
        else _ALPHABETS[kind]
        for kind, characters in zip(shape, seen, strict=True)
    ]
    runs = [run.span() for run in re.finditer("9+", shape)] or [(len(shape), len(shape))]
    start, end = max(runs, key=lambda run: (run[1] - run[0], run))
    if start < end:
        padding = seen[start] if len(shape) > 1 else set()  # the id 0 pads nothing, and SDV lets no integer start so
        alphabets[start] = "".join(
            sorted((set("123456789") if len(alphabets[start]) == 10 else set(alphabets[start])) - {"0"} | padding)
        )
        for place in range(end - 1, start - 1, -1):  # the first digits are part of the look, as long as there is room
            if math.prod(map(len, alphabets)) < room:
                alphabets[place] = "".join(sorted(set("123456789") | (padding if place == start else {"0"})))
    return alphabets, end


def _as_regex(alphabet: str) -> str:
    if len(alphabet) == 1:
        return re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", alphabet)
    runs = ("".join(each for _, each in run) for _, run in groupby(enumerate(alphabet), lambda at: ord(at[1]) - at[0]))
    return "[" + "".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else run for run in runs) + "]"


def _joined(alphabets: list[str]) -> str:
    runs = [(part, len(list(same))) for part, same in groupby(map(_as_regex, alphabets))]
    return "".join(f"{part}{{{count}}}" if count > 1 and part.startswith("[") else part * count for part, count in runs)


def id_regex(values: pd.Series, rows: int, reserve: int = 0) -> str:
    """`values` are text, and not null. The serial number gets more digits until there is room for `rows` ids.

    Room for `reserve` ids comes from optional digits, which SDV uses only once the shorter ids run out.
    """
    distinct = bare(values).drop_duplicates()
    alphabets, end = _alphabets(
        distinct.iloc[:: max(1, len(distinct) // JUDGED_VALUES)].tolist(), max(rows, SPARE * len(distinct))
    )
    room = math.prod(map(len, alphabets))
    needed, wanted = (
        math.ceil(math.log10(count / room)) if count > room else 0
        for count in (max(rows, SPARE * len(distinct)), reserve)
    )
    if check_of(values):  # a longer one would fail it
        return _joined(alphabets)
    head, tail = alphabets[:end] + [string.digits] * needed, alphabets[end:]
    if wanted <= needed:
        return _joined(head + tail)
    digits = next((count for count, each in enumerate(reversed(head)) if each != string.digits), len(head))
    return f"{_joined(head[: len(head) - digits])}[0-9]{{{digits},{digits + wanted - needed}}}{_joined(tail)}"
