"""Names, addresses and the like without Faker: forms, whose gaps are filled from lists of words."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns.column import object_array
from ..columns.layout import Positions
from .luck import Bits, scramble, streams

HEAVIEST = 500  # of the whole numbers that weigh a word or a form


def _by_weight(items: NDArray[Any], weights: list[int]) -> NDArray[Any]:
    """Each item as often as its weight, so that a draw is one look-up."""
    return items.repeat(np.clip(weights, 1, HEAVIEST), axis=0) if weights else items


@dataclass(frozen=True)
class Lexicon:
    lists: list[list[list[Any]]] = field(default_factory=list)  # words, and their weights unless those are equal
    # By locale and then by Faker's function: forms and their weights. A form's parts are texts, or places in `lists`.
    forms: dict[str, dict[str, list[list[Any]]]] = field(default_factory=dict)

    def has(self, function: str, locale: str) -> bool:
        return function in self.forms.get(locale, ())

    @cached_property
    def _texts(self) -> dict[str, int]:
        """Each counts as a further list, of one word."""
        forms = (form for functions in self.forms.values() for forms, _ in functions.values() for form in forms)
        texts = dict.fromkeys(["", *(part for form in forms for part in form if isinstance(part, str))])
        return {text: place for place, text in enumerate(texts, len(self.lists))}

    @cached_property
    def _words(self) -> tuple[NDArray[Any], Bits, Bits]:
        """All lists in a row, where each starts, and how long it is."""
        lists = [_by_weight(object_array(words), weights) for words, weights in self.lists]
        sizes = np.array([*map(len, lists), *[1] * len(self._texts)], dtype=np.uint64)
        return np.concatenate([*lists, object_array(list(self._texts))]), sizes.cumsum() - sizes, sizes

    @cached_property
    def _tables(self) -> dict[tuple[str, str], Positions]:
        return {}

    def _table(self, function: str, locale: str) -> Positions:
        """For each form, the list of each part."""
        if (function, locale) not in self._tables:
            forms, weights = self.forms[locale][function]
            width = max(map(len, forms))
            padded = (form + [""] * (width - len(form)) for form in forms)
            table = np.array([[self._texts.get(part, part) for part in form] for form in padded])
            self._tables[function, locale] = _by_weight(table, weights)
        return self._tables[function, locale]

    def draw(self, function: str, locale: str, seeds: Bits) -> NDArray[Any]:
        table, (words, starts, sizes) = self._table(function, locale), self._words
        bits = scramble(seeds[:, None], streams(table.shape[1] + 1))
        lists = table[bits[:, 0] % np.uint64(len(table))]
        parts = words[starts[lists] + bits[:, 1:] % sizes[lists]]
        # Column by column, since a list for each row would keep the garbage collector busy.
        return np.fromiter(map("".join, zip(*parts.T.tolist(), strict=True)), object, len(seeds))
