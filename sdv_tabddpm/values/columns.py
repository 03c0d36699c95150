"""The makers of one table's made-up columns, and of the labels that stand in for hidden ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Flags
from tabddpm_onnx.core.values.luck import invented_word
from tabddpm_onnx.core.values.makers import DEFAULT_LOCALE, FAKED, Recipe, maker_of

from ..detect import headers
from ..detect.headers import Header
from ..hookspecs import of_plugin, plugin_manager
from ..schema.dataset import LEARNED, WRITTEN
from ..table.crowd import Crowd
from ..table.stand_ins import stand_ins
from .cells import Cells
from .forms import faked, learn_form, secret
from .leans import share_of_like_rows
from .locales import NAMES, find_places
from .tokens import Tokenizer

LOCAL = (*NAMES, "user_name", "email", "phone_number", "street_address", "address", *headers.PLACES.values())
JUDGED_NAMES = 20_000
TRIES = 30  # for a label that is new


def _with_text_model(drafts: Recipe, cells: Cells, others: Mapping[str, pd.Series]) -> Recipe:
    texts = pd.Series(cells.values, cells.rows, object, cells.header)
    rows = pd.DataFrame(others, texts.index)
    model = plugin_manager().hook.tabddpm_text_model(column=cells.header, texts=texts, rows=rows)
    if of_plugin(model, f"column {cells.header!r}") is None:
        return drafts
    return {"kind": "modelled", "parts": [drafts], "column": cells.header, "columns": list(others), "model": model}


@dataclass(frozen=True)
class TableValues:
    rows: pd.DataFrame
    sdtypes: Mapping[str, str]
    crowd: Crowd
    locale: str | None = None  # that the user chose
    of_parents: Callable[[], dict[str, pd.Series]] = dict  # their labels, row by row

    @cached_property
    def places(self) -> dict[str, Any]:
        if self.locale:
            return {"locale": self.locale}
        made_up = {name: sdtype for name, sdtype in self.sdtypes.items() if sdtype not in LEARNED}
        return find_places(self.rows, made_up, self._of("categorical"))

    def _of(self, *sdtypes: str) -> list[str]:
        return [name for name, sdtype in self.sdtypes.items() if sdtype in sdtypes]

    @cached_property
    def _names(self) -> frozenset[str]:
        texts = (self.rows[name].dropna()[:JUDGED_NAMES].astype(str) for name in self._of(*NAMES, "user_name"))
        return frozenset(word for each in texts for text in each for word in text.casefold().split() if len(word) > 2)

    def cells(self, name: str, is_chosen: Flags | None = None) -> Cells:
        """Cells of bytes are taken as they are, and all others as text."""
        values = self.rows[name].astype(object)
        rows = np.flatnonzero(values.notna() if is_chosen is None else is_chosen)
        chosen = values.iloc[rows].tolist()
        is_binary = all(isinstance(each, bytes) for each in chosen)
        return Cells(name, chosen if is_binary else list(map(str, chosen)), rows, self.crowd, self.places, self._names)

    def common_words(self, name: str) -> list[str]:
        """The values of a made-up column that are learned all the same, unless they are all that it has."""
        if (
            self.sdtypes[name] not in (*WRITTEN, *headers.PLACES.values())
            or pd.api.types.infer_dtype(self.rows[name]) != "string"
        ):
            return []
        common = (cells := self.cells(name)).common()
        is_personal = Tokenizer(cells).is_personal if common and self.sdtypes[name] in WRITTEN else lambda _: False
        words = [each for each in common if each.strip() and not is_personal(each)]
        return words if sum(map(common.__getitem__, words)) < len(cells) else []

    def _written(self, name: str) -> Recipe:
        cells, numeric = self.cells(name), self._of("numerical")
        labels = {each: self.rows[each] for each in self._of("categorical", "ordinal", "boolean")}
        numbers = {each: self.rows[each] for each in numeric if self.rows[each].dtype.kind in "iuf"}
        labels |= self.of_parents()
        recipe = learn_form(cells, labels, numbers)
        is_text = recipe["kind"] == "text" and self.sdtypes[name] != "word"
        counts = pd.Series(cells.values, dtype=object).value_counts()
        if (repeated := counts[counts > 1]).sum() >= 2 * self.crowd.to_list:
            share = round(repeated.sum() / len(cells), 2)
            pool = math.ceil(len(repeated) * share_of_like_rows(recipe.get("leans", ()), labels | numbers, cells))
            recipe = {"kind": "repeating", "parts": [recipe], "share": share, "pool": pool}
        return _with_text_model(recipe, cells, labels | numbers) if is_text else recipe

    def maker(self, name: str, *, is_detected: bool) -> Recipe | None:
        """None where SDV's own values will do. Only a table that `is_detected` has its country found."""
        sdtype, values = self.sdtypes[name], self.rows[name]
        if not values.count() or values.dtype.kind not in "OU":
            return None
        if sdtype in WRITTEN:
            return self._written(name)
        if sdtype == "password" and is_detected:
            return secret(self.cells(name))
        is_postcode = sdtype == "id" and Header(name).has(headers.POSTCODE) and len(self.places.get("by", ())) > 1
        if is_detected and (
            is_postcode or (sdtype in LOCAL and sdtype in FAKED and self.places != {"locale": DEFAULT_LOCALE})
        ):
            return faked("postcode" if is_postcode else sdtype, self.cells(name))
        return None

    def stand_ins(
        self, name: str, labels: list[Any], codes: np.ndarray, crowd: Crowd, real: Collection[Any]
    ) -> list[Any]:
        """A new label for each, and none that is `real`. `codes` are the rows' places in `labels`."""
        if not all(isinstance(label, str) for label in labels) or not labels:
            return stand_ins(labels, codes, crowd, real)
        cells = replace(self.cells(name, codes >= 0), values=[labels[code] for code in codes[codes >= 0]])
        maker, luck = maker_of(learn_form(cells)), Random(int(cells.random().integers(2**62))).random
        taken, made = set(real), []
        for _ in labels:
            options = (maker.make(luck, {}) for _ in range(TRIES))
            label = next((each for each in options if each not in taken), None) or maker.make(luck, {})
            while label in taken and label in real:
                label = f"{label} {invented_word(luck).capitalize()}"
            taken.add(label)
            made.append(label)
        return made
