"""Learn free text or long-tailed labels: the n-grams that enough people wrote, and the columns that words lean to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from tabddpm_onnx.core.values.grams import STOPS
from tabddpm_onnx.core.values.makers import DEFAULT_LOCALE, Recipe, faker_of
from tabddpm_onnx.core.values.text import LOWER, NAME, OPEN, TITLE, UPPER

from .cells import Cells, quantiles_of
from .grams import shared_grams, word_classes
from .leans import learn_leans
from .tokens import LONGEST_TEXT, Tokenizer, length_of, shared_tokens

MOST_CHARACTERS = 1_500_000  # that are learned from
PROSE, WELL_KNOWN = 4, 0.4  # tokens in a text; and the share of those that are kept, from which no others are needed
BACK_OFF = 0.35  # of its real weight, in prose: a sentence reads better for keeping to the phrases that are known
POOL, ENOUGH = 300, 30  # words that are made up; and known ones, from which none need be


def _letters(cells: Cells) -> str:
    """The commonest ones, if they are not Latin."""
    counts = Counter(letter for text in cells.values[:1000] for letter in text[:200].lower() if letter.isalpha())
    foreign = [
        letter for letter, count in counts.most_common(20) if ord(letter) > 0x24F and count >= cells.crowd.to_list
    ]
    return "".join(foreign) if 2 * sum(map(counts.__getitem__, foreign)) > counts.total() else ""


def _pools(cells: Cells, kinds: set[str], letters: str) -> dict[str, list[str]]:
    """Words and names of the table's country, by chance, and none of its cells'."""
    faker = faker_of(cells.places["locale"])
    if any(type(each).__module__.endswith("lorem.la") for each in faker.providers):  # it has no words but Latin
        faker = faker_of(DEFAULT_LOCALE)
    faker.seed_instance(int(cells.random().integers(2**62)))
    real, pools = {word for text in cells.values for word in re.findall(r"\w+", text[:LONGEST_TEXT].casefold())}, {}
    part = "noun" if any("noun" in getattr(each, "parts_of_speech", ()) for each in faker.providers) else None
    draws = {LOWER: lambda: faker.word(part).lower(), NAME: faker.last_name}
    for kind in [LOWER] * bool(kinds & {LOWER, TITLE, UPPER}) + [NAME] * (NAME in kinds):
        words = (
            word for word in dict.fromkeys(draws[kind]() for _ in range(2 * POOL)) if len(word) > 3 and word.isalpha()
        )
        pools[kind] = [
            word for word in words if word.casefold() not in real and (max(word) > "\u024f") == bool(letters)
        ][:POOL]
    return pools


@dataclass(frozen=True)
class Learned:
    recipe: Recipe
    known: float  # the share of the words that are kept


def learn_text(cells: Cells, labels: Mapping[str, pd.Series], numbers: Mapping[str, pd.Series]) -> Learned:
    """`labels` and `numbers` are the table's other columns."""
    lengths = cells.map(length_of)
    some = cells.where(cells.random().random(len(cells)) * sum(lengths.values) < MOST_CHARACTERS)
    written = shared_tokens(some, list(map(Tokenizer(some).tokens, some.values)))
    counts = Counter(token for text in written for token in text)
    tokens = ["", *sorted(counts)]
    numbered = {token: place for place, token in enumerate(tokens)}
    texts = [[numbered[token] for token in text] for text in written]
    words = {token: count for token, count in counts.items() if re.search(r"\w", token)}
    known = sum(count for token, count in words.items() if OPEN not in token) / max(1, sum(words.values()))
    is_prose = counts.total() >= PROSE * len(texts)
    is_enough = known >= WELL_KNOWN and sum(OPEN not in token for token in words) >= ENOUGH
    dropped = {numbered[token] for token in counts if token.partition(OPEN)[2] in (LOWER, TITLE, UPPER) and is_enough}
    [(last, count)], letters = Counter(text.strip()[-1:] for text in some.values).most_common(1), _letters(some)
    kinds = {token.partition(OPEN)[2] for token in counts if numbered[token] not in dropped}
    classes = word_classes(texts, len(tokens)) if is_prose else []
    recipe = {
        "kind": "text",
        "tokens": tokens,
        "classes": classes,
        "grams": shared_grams(some, texts, classes, dropped, BACK_OFF if is_prose else 1),
        "lengths": quantiles_of(lengths),
        "closing": last if last in STOPS and (is_prose or 2 * count > len(texts)) else "",
        "pools": _pools(cells, kinds, letters),
        "letters": letters,
        "leans": learn_leans(some, texts, len(tokens), labels, numbers) if known else [],
    }
    return Learned(recipe, known)
