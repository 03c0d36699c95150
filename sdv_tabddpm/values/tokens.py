"""Text as tokens. A name, a contact or a long number is never one, and neither is a word that few people wrote."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import object_array
from tabddpm_onnx.core.values.text import EMAIL, HANDLE, LINK, LOWER, NAME, OPEN, TITLE, UPPER

from ..detect.personal import known_names
from .cells import Cells

LONGEST_TEXT, LONGEST_WORD = 5_000, 40  # characters that are read
TOKEN = re.compile(
    r"(\s*)(?:(?P<link>(?:https?://|www\.)\S*[\w/])|(?P<email>[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)"
    r"|(?P<number>\+?\(?\d(?:[ ()./-]{0,2}\d){6,})"
    r"|(?P<word>[@#]?\w[\w\u0300-\u036f\u0900-\u0dff]*(?:['\u2019]\w+)*)|(\S))"
)
TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme", "sr", "sra"}
SHORT_CODE = 3  # characters


def length_of(text: str) -> int:
    return min(len(text.strip()), LONGEST_TEXT)


def shape_of(text: str) -> str:
    return "".join(
        "9" if each.isdigit() else "A" if each.isupper() else "a" if each.isalpha() else each for each in text
    )


def kind_of(word: str) -> str:
    """What is made up in its place."""
    if word.startswith("@"):
        return HANDLE
    word = word.removeprefix("#")
    if any(map(str.isdigit, word)) or (word.isupper() and len(word) <= SHORT_CODE):
        return shape_of(word[:LONGEST_WORD])
    return UPPER if word.isupper() else TITLE if word[0].isupper() else LOWER


@cache
def _usual_first_names() -> set[str]:
    """Other locales' lists hold too many plain words."""
    from faker.providers.person.en_US import Provider

    return {name.casefold() for name in Provider.first_names}


class Tokenizer:
    def __init__(self, cells: Cells) -> None:
        self.names = cells.names
        self.small = Counter(word for text in cells.values for word in re.findall(r"\b[a-z]+", text[:LONGEST_TEXT]))
        self.large = Counter(
            word.lower() for text in cells.values for word in re.findall(r"\b[A-Z][a-z]+", text[:LONGEST_TEXT])
        )

    def _is_name(self, word: str, before: str, following: str) -> bool:
        """A capitalised word that is seldom written small: a first name, or what follows one or a title."""
        folded, (firsts, lasts) = re.sub("['\u2019]s$", "", word.casefold()), known_names()
        if not word.istitle() and not (word[:1].isupper() and "'" in word.replace("\u2019", "'")):
            return False
        if before in TITLES or (before == NAME and (folded in lasts or not self.small[folded])):
            return True
        is_known = folded in self.names or folded in _usual_first_names()
        is_pair = (
            folded in firsts
            and following.istitle()
            and following.casefold() in lasts
            and not self.small[following.lower()]
        )
        return (is_known or is_pair) and 4 * self.small[folded] < max(1, self.large[folded])

    def tokens(self, text: str) -> list[str]:
        found, tokens, before = list(TOKEN.finditer(" " + text[:LONGEST_TEXT].replace(OPEN, "").strip())), [], ""
        for each, following in zip(found, [*found[1:], None], strict=False):
            space, token = "\n" if "\n" in each[1] else each[1][:1] and " ", each[0].lstrip()
            is_long = bool(re.search(r"\d{4}", token)) and not re.fullmatch(r"(?:19|20)\d\d", token)
            if each["link"] or each["email"]:
                token = OPEN + (LINK if each["link"] else EMAIL)
            elif each["number"] or is_long:
                token = OPEN + shape_of(token[:LONGEST_WORD])
            elif each["word"] and self._is_name(token, before, (following and following["word"]) or ""):
                token = OPEN + NAME
            before = (
                before
                if token == "." and before in TITLES
                else NAME
                if token == OPEN + NAME
                else token.casefold() * (token != NAME)
            )
            tokens.append(space + token)
        return tokens

    def is_personal(self, text: str) -> bool:
        """Whether it holds a name, an email or as many digits as a phone has."""
        in_paths = re.findall(r"(?<=[/\\])[^\W\d_]+|[^\W\d_]+(?=\.\w)", text.casefold())
        return not self.names.isdisjoint(in_paths) or any(
            kind in (NAME, EMAIL) or kind.count("9") > 6
            for _, _, kind in (each.partition(OPEN) for each in self.tokens(text))
        )


def _opened(token: str) -> str:
    """Empty for a sign, which is left out."""
    word = token.lstrip()
    return token.removesuffix(word) + OPEN + kind_of(word) if OPEN not in word and re.search(r"\w", word) else ""


def shared_tokens(cells: Cells, texts: list[list[str]]) -> list[list[str]]:
    """A rare one is written small if that is common, and else left open."""
    every = cells.spread(texts)
    codes, distinct = pd.factorize(object_array(every.values))
    is_shared = every.is_shared(codes)
    shared = set(distinct[is_shared]) | {
        each for each in distinct if re.fullmatch(rf"\s?{OPEN}([a-z]{{4,}}|9{{1,20}})", each)
    }
    kept = [
        each if each in shared else each.lower() if each.lower() in shared and OPEN not in each else _opened(each)
        for each in distinct
    ]
    codes, distinct = pd.factorize(object_array(kept)[codes])
    # The shape of a code may tell as much as a word.
    is_kept = every.is_shared(codes) | [
        bool(re.fullmatch(rf"\s?{OPEN}([a-z]{{4,}}|Word|WORD|9{{1,20}})", each)) for each in distinct
    ]
    general = [
        each if is_its or not each else each.partition(OPEN)[0] + OPEN + "9999"
        for each, is_its in zip(distinct, is_kept, strict=True)
    ]
    parts = np.split(object_array(general)[codes], np.cumsum([*map(len, texts)])[:-1])
    return [list(filter(None, part)) for part in parts]
