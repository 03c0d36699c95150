"""Made-up labels in the form of hidden ones."""

from __future__ import annotations

import re
import string
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tabddpm_onnx.core.columns.layout import Positions

from .crowd import Crowd

TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
CONSONANTS, VOWELS = "bdfgklmnprstvz", "aeiou"
TRIES = 20  # before a form counts as full, and grows

Form = tuple[str, ...]  # a run of 9 for digits, A, Aa or a for a word, and other characters as they are


def _form(token: str) -> str:
    if token.isdecimal():
        return "9" * len(token)
    return token if not token.isalnum() else "A" if token.isupper() else "a" if token.islower() else "Aa"


def _token(form: str, length: int, random: np.random.Generator) -> str:
    if form.isdecimal():
        return "".join(str(random.integers(not place, 10)) for place in range(length))
    if not form.isalpha():
        return form
    alphabets = [string.ascii_uppercase] if form == "A" else [CONSONANTS, VOWELS]
    word = "".join(each[random.integers(len(each))] for each in (alphabets * length)[:length])
    return word.capitalize() if form == "Aa" else word


def _like(form: Form, examples: Sequence[list[str]], growth: int, random: np.random.Generator, fixed: set[int]) -> str:
    """Each part is as long as that of another example, so that no label shows its own lengths."""
    lengths = [len(examples[int(random.integers(len(examples)))][place]) + growth for place in range(len(form))]
    parts = (_token(each, length, random) for each, length in zip(form, lengths, strict=True))
    return "".join(examples[0][place] if place in fixed else part for place, part in enumerate(parts))


def stand_ins(labels: Sequence[Any], codes: Positions, crowd: Crowd, real: Collection[Any]) -> list[Any]:
    """A new label for each, and none that is `real`; None for one that is neither text nor a number.

    `codes` are the rows' places in `labels`. A form, and any word that all its labels have, need enough people too.
    """
    texts = [str(label).removesuffix(".0" * isinstance(label, float)) for label in labels]
    tokens, random = [TOKEN.findall(text) for text in texts], np.random.default_rng(0)
    forms, examples = [tuple(map(_form, each)) for each in tokens], defaultdict[Form, list[list[str]]](list)
    for form, each in zip(forms, tokens, strict=True):
        examples[form].append(each)
    numbers = {form: number for number, form in enumerate(examples)}
    is_shared = crowd.is_shared(np.array([*map(numbers.get, forms), -1])[codes], len(numbers))
    usual = [form for form in forms if is_shared[numbers[form]] and any(map(str.isalnum, form))]
    fixed = {
        form: {place for place, parts in enumerate(zip(*rows, strict=True)) if len(set(parts)) == 1 < len(rows)}
        for form, rows in examples.items()
    }
    taken, made, allowed = set(real), list[Any](), set(usual)
    for label, form in zip(labels, forms, strict=True):
        kind = next((each for each in (str, int, float) if isinstance(label, each)), None)
        if form not in allowed:
            form = usual[random.integers(len(usual))] if usual and kind is str else ()
        attempt, new = 0, label
        while kind and new in taken:
            if form and (kind is str or re.fullmatch(r"-?9+(\.9+)?", "".join(form))):
                new = kind(
                    _like(form, examples[form], attempt // TRIES, random, fixed[form] if attempt < 9 * TRIES else set())
                )
            else:
                new = kind(_token("Aa" if kind is str else "9", (5 if kind is str else 1) + attempt // TRIES, random))
            attempt += 1
        taken.add(new)
        made.append(new if kind else None)
    return made
