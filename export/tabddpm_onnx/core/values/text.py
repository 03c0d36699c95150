"""Free text and labels, word by word: to a real length and a real ending, and in the words of their row."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .generators import LARGEST_FAKE
from .grams import END, ORDER, START, Context, Grams
from .leans import Lean, Row, States
from .luck import Luck, any_of, between, in_shape, invented_word
from .maker import Maker

# In a token, before what is made up in its place: a kind or a shape. Not NUL, at which pandas stops comparing text.
OPEN = "\1"
NAME, EMAIL, LINK, HANDLE, LOWER, TITLE, UPPER = "name", "email", "link", "handle", "word", "Word", "WORD"
CONTACTS = {EMAIL: "{}@example.org", LINK: "https://example.org/{}", HANDLE: "@{}"}
NEAR, SPREAD = 0.2, 0.25  # a text may miss its length by the lesser: of that length, and of the middle half's range
MAY_END = 0.15  # the chance of a stop, from which a text that is long enough ends there
REDRAWS, MOST_REDRAWS = 3, 30  # of an end that comes too soon; and in search of one
ATTEMPTS, ROOM = 10, 25  # at an ending that comes in time; and the characters that are written again for it
SHORTEST = 0.7  # of its length, rather than break off in a phrase
DRAFTS = 6  # for a text that does not belie its row
BRACKET = re.compile(r'(?<![:;-])[()]|[\[\]\u201c\u201d]|(?<!\d)"')  # but for smileys and inches
OPENERS = {")": "(", "]": "[", "\u201d": "\u201c", '"': '"'}


class Draft(NamedTuple):
    text: str = ""
    tokens: tuple[int, ...] = ()


def _longer(one: Draft, other: Draft) -> Draft:
    return one if len(one.text) >= len(other.text) else other


def without_lone_brackets(text: str) -> str:
    lone: list[re.Match[str]] = []
    for each in BRACKET.finditer(text):
        lone = lone[:-1] if lone and OPENERS.get(each[0]) == lone[-1][0] else [*lone, each]
    for each in reversed(lone):
        before, after = text[: each.start()], text[each.end() :]
        is_between_words = before[-1:].isalnum() and after[:1].isalnum()
        text = (before if after[:1].isalnum() else before.rstrip(" ")) + " " * is_between_words + after
    return text


@dataclass(frozen=True)
class Text(Maker):
    tokens: list[str]  # each with the space before it
    grams: dict[str, list[Any]]  # after some tokens: the next ones, their counts, and the count of all others
    lengths: list[float]  # quantiles, in characters
    closing: str  # the mark that most texts end with
    pools: dict[str, list[str]]  # what is made up, for some kinds. Words are invented for the others
    letters: str = ""
    classes: list[int] = field(default_factory=list)  # of each token, numbered on from the last token
    leans: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def _leans(self) -> list[Lean]:
        return [Lean(**each) for each in self.leans]

    @property
    def reads(self) -> list[str]:
        return [lean.column for lean in self._leans]

    @cached_property
    def _grams(self) -> Grams:
        return Grams(self.tokens, self.grams, self.classes, self._leans)

    def _spelled(self, token: int, luck: Luck) -> str:
        space, is_open, kind = self.tokens[token].partition(OPEN)
        if not is_open:
            return space
        if kind not in (NAME, LOWER, TITLE, UPPER, *CONTACTS):
            return space + in_shape(kind, luck)
        pool = self.pools.get(kind) or self.pools.get(LOWER)
        word = any_of(pool, luck) if pool and kind not in CONTACTS else invented_word(luck, self.letters)
        cased = word.upper() if kind == UPPER else word[:1].upper() + word[1:] if kind in (NAME, TITLE) else word
        return space + CONTACTS.get(kind, "{}").format(cased)

    def _next(self, context: Context, states: States, luck: Luck, *, is_due: bool) -> int:
        may_end = is_due and self._grams.stop_chance(context) >= MAY_END
        for _ in range(MOST_REDRAWS if may_end else REDRAWS):
            token = self._grams.after(context, states, luck)
            if token in self._grams.stops if may_end else token != END:
                break
        return token

    def _draft(self, wanted: float, leeway: float, states: States, luck: Luck) -> Draft:
        """An ending that runs on too long is written again."""
        grams, longest = self._grams, min(math.ceil(self.lengths[-1]) + 1, wanted + leeway)
        whole = broken = Draft()  # the longest text that ended, and that did not
        start: tuple[str, tuple[int, ...], Context] = "", (), START
        for _ in range(ATTEMPTS):
            text, tokens, context = start
            for _ in range(2 * int(wanted) + 10):
                start = (text, tokens, context) if len(text) <= wanted - leeway - ROOM else start
                is_due, is_in_word = len(text) >= wanted - leeway, text[-1:].isalnum()
                token = self._next(context, states, luck, is_due=is_due)
                word = self._spelled(token, luck) if token != END else self.closing * (is_in_word and not is_due)
                word = " " + word if is_in_word and word[:1].isalnum() else word
                if len(text) + len(word) > longest:
                    broken = _longer(broken, Draft(text or word, tokens))
                    break
                text, tokens, context = text + word, (*tokens, token), (*context, token)[-ORDER:]
                if text and token in grams.stops:
                    ended = Draft(text, tokens)
                    if is_due or (token == END and not self.closing):
                        return ended
                    whole = _longer(whole, ended)
                    context = grams.between_sentences if token == END else context
        if len(whole.text) >= SHORTEST * wanted:
            return whole
        text = broken.text.strip().rstrip(",;:-(&/ ") or invented_word(luck, self.letters)
        return Draft(text + self.closing * (text[-1].isalnum() and len(text) < self.lengths[-1]), broken.tokens)

    def make(self, luck: Luck, row: Row) -> str:
        states = tuple(lean.state(row) for lean in self._leans)
        leaning = list(zip(self._leans, states, strict=True))
        told = (lean.lengths[state] for lean, state in leaning if lean.lengths and state >= 0)
        lengths = next(filter(None, told), self.lengths)
        wanted = min(between(lengths, luck), LARGEST_FAKE) + 1  # with the first token's space
        middle = lengths[3 * len(lengths) // 4] - lengths[len(lengths) // 4]
        leeway, by_faults = max(2, min(NEAR * wanted, SPREAD * middle)), dict[int, str]()
        for _ in range(DRAFTS):
            draft = self._draft(wanted, leeway, states, luck)
            by_faults.setdefault(sum(lean.is_belied(state, draft.tokens) for lean, state in leaning), draft.text)
            if 0 in by_faults:
                break
        return without_lone_brackets(text := by_faults[min(by_faults)]).strip() or text.strip()
