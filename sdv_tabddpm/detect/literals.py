"""Real text that a schema's views, triggers, defaults, checks and comments spell out. It would pass into the copy."""

from __future__ import annotations

import re
import warnings

import pandas as pd

from ..schema.dataset import LEARNED, Dataset, Schema
from .headers import Header
from .personal import contact_sdtype, known_names

# SQLite takes what is in double quotes for text, unless it is a name.
NAMES_AND_COMMENTS = r""""(?P<name>[^"]*)"|`[^`]*`|(?P<comment>--[^\n]*|/\*.*?\*/)"""
TEXT, MYSQL_TEXT = r"'(?P<text>(?:[^']|'')*)'", r"'(?P<text>(?:[^'\\]|''|\\.)*)'"
SHORTEST, LONGEST_PHRASE = 3, 6  # characters, and words
FILLER_SHARE, FILLER_ROWS = 0.2, 5  # so many rows share a placeholder, such as `guest`, and nobody's value
SQL_WORDS = ("now", "localtime", "utc", "year", "month", "day", "true", "false", "null")


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


class _RealText:
    """The text that the copy's rows make up, and the labels that they keep."""

    def __init__(self, dataset: Dataset) -> None:
        self._hidden, self._parts, self._kept = set[tuple[str, ...]](), set[str](), set[tuple[str, ...]]()
        for name in dataset.schema.tables:
            for column, entry in dataset.schema.entries(name).items():
                cells = dataset.tables[name][column]
                if entry["sdtype"] in ("numerical", "datetime") or pd.api.types.infer_dtype(cells) != "string":
                    continue
                counts, is_kept = cells.value_counts(), entry["sdtype"] in LEARNED or name in dataset.schema.references
                is_common = is_kept | counts.ge(max(FILLER_ROWS, round(FILLER_SHARE * len(cells))))
                self._kept.update(map(_words, counts.index[is_common]))
                self._hidden.update(hidden := list(map(_words, counts.index[~is_common])))
                if entry["sdtype"].endswith("name"):
                    self._parts.update(word for words in hidden for word in words if len(word) >= SHORTEST)

    def is_in(self, text: str) -> bool:
        words = _words(text)
        if len("".join(words)) < SHORTEST or words in self._kept or text.casefold() in SQL_WORDS:
            return False
        is_part = self._parts.issuperset(words) and ("%" in text or len(words) > 1)  # as in LIKE '%Smith%'
        if words in self._hidden or is_part:
            return True
        phrases = (words[at : at + size] for at in range(len(words)) for size in range(2, LONGEST_PHRASE + 1))
        if any(len(each) > 1 and each in self._hidden and each not in self._kept for each in phrases):
            return True
        if re.search(r"[%\\^$*[]", text):  # a pattern or a format
            return bool(re.search(r"\w@[\w-]+\.\w", text))
        if contact_sdtype(Header(""), pd.Series([text])):
            return True
        is_short_title = text.istitle() and len(words) in (2, 3) and min(len(words[0]), len(words[-1])) >= SHORTEST
        return is_short_title and words[0] in known_names()[0] and words[-1] in known_names()[1]


def _spelled(found: re.Match[str], schema: Schema) -> str:
    name = (found["name"] or "").casefold() * (schema.engine == "sqlite")
    names = (each for table in schema.tables for each in (table, *schema.tables[table].columns))
    return found["text"] or found["comment"] or (found["name"] if name and name not in map(str.casefold, names) else "")


def mask_real_text(dataset: Dataset) -> None:
    """Its letters become `a` and its digits `1`, so that it is still a UUID or an address if it was one."""
    schema, masked = dataset.schema, list[str]()
    token = re.compile(f"{NAMES_AND_COMMENTS}|{MYSQL_TEXT if schema.engine == 'mysql' else TEXT}", re.DOTALL)
    statements = [*schema.statements, *schema.triggers, *schema.views.values()]
    texts = {_spelled(found, schema) for each in statements for found in token.finditer(each)} - {""}
    real = set(filter(_RealText(dataset).is_in, texts)) if texts else set()

    def mask(found: re.Match[str]) -> str:
        if _spelled(found, schema) not in real:
            return found[0]
        masked.append(re.split(r"(?i)[(']|--|/\*|\s(?:AS|BEGIN)\s", found.string)[0])
        return re.sub(r"\d", "1", re.sub(r"[^\W\d_]", "a", found[0]))

    schema.statements, schema.triggers = (
        [token.sub(mask, each) for each in part] for part in (schema.statements, schema.triggers)
    )
    schema.views = {name: token.sub(mask, each) for name, each in schema.views.items()}
    if masked:
        where = ", ".join(f"`{' '.join(each.split())}`" for each in list(dict.fromkeys(masked))[:5])
        warnings.warn(
            f"{len(masked):,} real or personal text(s) of the schema are masked in the copy: in {where}.", stacklevel=2
        )
