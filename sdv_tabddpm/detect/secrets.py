"""Values that never come back, however many rows share them: credentials, and text that spells its row's person."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pandas as pd

from . import headers
from .headers import Header

JUDGED_VALUES = 500
DIGESTS = {32: "md5", 40: "sha1", 64: "sha256"}  # Faker's functions, by their hexadecimal digits
CREDENTIAL = r"\$(?:2[abxy]?|[156y])\$\S+|\$?(?:pbkdf2|scrypt|argon2)\S*[$:]\S+|eyJ[\w-]+\.[\w-]+\.\S*"
HOME = r"(?i)[/\\](?:home|users)[/\\]\w"
NAMED = 0.3  # of the rows
SHORTEST_NAME = 3


def secret_sdtype(header: Header, values: pd.Series) -> str | None:
    """`values` are text, and not null."""
    distinct = values.drop_duplicates()[:JUDGED_VALUES]
    is_named = header.has(headers.SECRET) and not header.has(headers.ABOUT_A_SECRET)
    lengths = distinct.str.len()
    is_digest = distinct.str.fullmatch("[0-9a-fA-F]+").all() and lengths.nunique() == 1 and lengths.max() in DIGESTS
    if is_digest and (is_named or not header.names_an_id):
        return DIGESTS[lengths.max()]
    if is_named and lengths.max() > 3 and not distinct.str.casefold().isin(["true", "false"]).all():
        return "password"
    if distinct.str.fullmatch(CREDENTIAL).mean() >= 0.5:
        return "password"
    return "file_path" if distinct.str.contains(HOME).mean() >= NAMED else None


def _words(cell: object) -> set[str]:
    return set(re.findall(rf"[^\W\d_]{{{SHORTEST_NAME},}}", cell.casefold())) if isinstance(cell, str) else set()


def spells_names(values: pd.Series, names: Iterable[pd.Series]) -> bool:
    """Whether many cells hold a word of their own row's `names`, as a photo's path may."""
    rows = values.dropna().index[:JUDGED_VALUES]
    theirs = [set().union(*map(_words, cells)) for cells in zip(*(each[rows] for each in names), strict=True)]
    return sum(bool(_words(cell) & words) for cell, words in zip(values[rows], theirs, strict=False)) > NAMED * len(
        rows
    )
