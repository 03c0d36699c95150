"""Free text and labels, word by word from n-grams that enough people wrote, and leaning to the words of their row."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

from .generators import LARGEST_FAKE
from .luck import Luck, any_of, between, in_shape, invented_word, place_by

END = 0  # the token before a text's first, and after its last
ORDER = 3  # the most tokens that the next one follows from
# In a token, before what is made up in its place: a kind or a shape. Not NUL, at which pandas stops comparing text.
OPEN = "\1"
NAME, EMAIL, LINK, HANDLE, LOWER, TITLE, UPPER = "name", "email", "link", "handle", "word", "Word", "WORD"
CONTACTS = {EMAIL: "{}@example.org", LINK: "https://example.org/{}", HANDLE: "@{}"}
NEAR, LEAST = 0.2, 0.9  # of its length: a text may end so near to it, or after so much if it has no way on
LEEWAY = 7  # characters, by which a long text may miss its length
SHORTEST = 0.8  # of its length, rather than break off in a phrase
REDRAWS = 3  # of an end that comes too soon

Row = Mapping[str, Any]
Context = tuple[int, ...]  # tokens or a class, for what follows them; or minus a class, for its members
States = tuple[int, ...]  # of a row, for each lean
Options = tuple[list[int], list[float]]  # tokens, and the running sums of their weights with the back-off's last


@dataclass(frozen=True)
class Lean:
    """How much likelier some tokens are under each label of a column, or in each band of its numbers."""

    column: str
    labels: list[Any]
    edges: list[float]
    lifts: list[list[list[Any]]]  # for each of those, and then for null: tokens, and their factors
    lengths: list[list[float] | None] = field(default_factory=list)  # likewise, if the column tells them

    def state(self, row: Row) -> int:
        value = row.get(self.column)
        if value is None or value != value:
            return len(self.lifts) - 1
        if self.edges:
            return bisect(self.edges, value)
        return self.labels.index(value) if value in self.labels else -1


@dataclass(frozen=True)
class Text:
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
    def _grams(self) -> dict[Context, list[Any]]:
        return {tuple(map(int, context.split())): each for context, each in self.grams.items()}

    @cached_property
    def _known(self) -> dict[States, tuple[dict[int, float], dict[Context, Options]]]:
        return {}

    @cached_property
    def _between_sentences(self) -> Context:
        """The context from which a text that ended too soon goes on."""
        stop = (self.tokens.index(self.closing),) if self.closing and self.closing in self.tokens else ()
        return stop if stop and set(self._grams.get(stop, [()])[0]) - {END} else (END,) * ORDER

    @cached_property
    def _last_words(self) -> set[int]:
        return {context[-1] for context, (tokens, _, _) in self._grams.items() if context and END in tokens} - {END}

    def _under(self, states: States) -> tuple[dict[int, float], dict[Context, Options]]:
        if states not in self._known:
            lifts: dict[int, float] = {}
            for lean, state in zip(self._leans, states, strict=True):
                for token, lift in zip(*lean.lifts[state], strict=True) if state >= 0 else ():
                    lifts[token] = lifts.get(token, 1) * lift
            self._known[states] = lifts, {}
        return self._known[states]

    def _shorter(self, context: Context) -> Context:
        """Without its first token. After the last comes that one's class."""
        is_word = len(context) == 1 and context[0] < len(self.classes)
        return self._longest((self.classes[context[0]],) if is_word else context[1:])

    def _longest(self, context: Context) -> Context:
        return context if not context or context in self._grams else self._shorter(context)

    def _options(self, context: Context, states: States) -> Options:
        lifts, known = self._under(states)

        def mean_lift(of: Context) -> float:
            _, counts, others = self._grams[of]
            return float(self._options(of, states)[1][-1] / (sum(counts) + others))

        if context not in known:
            tokens, counts, others = self._grams[context]
            factors = (lifts.get(each, 1) if each < len(self.tokens) else mean_lift((-each,)) for each in tokens)
            weights = [count * factor for count, factor in zip(counts, factors, strict=True)]
            known[context] = (
                tokens,
                list(accumulate(weights + ([others * mean_lift(self._shorter(context))] if others else []))),
            )
        return known[context]

    def _next(self, context: Context, states: States, luck: Luck) -> int:
        tokens, running = self._options(context := self._longest(context), states)
        if (place := place_by(running, luck)) == len(tokens):
            return self._next(self._shorter(context), states, luck)
        return tokens[place] if tokens[place] < len(self.tokens) else self._next((-tokens[place],), states, luck)

    def _spelled(self, token: int, luck: Luck) -> str:
        space, is_open, kind = self.tokens[token].partition(OPEN)
        if not is_open or kind not in (NAME, LOWER, TITLE, UPPER, *CONTACTS):
            return space + in_shape(kind, luck)
        pool = self.pools.get(kind) or self.pools.get(LOWER)
        word = any_of(pool, luck) if pool and kind not in CONTACTS else invented_word(luck, self.letters)
        cased = word.upper() if kind == UPPER else word[:1].upper() + word[1:] if kind in (NAME, TITLE) else word
        return space + CONTACTS.get(kind, "{}").format(cased)

    def make(self, luck: Luck, row: Row) -> str:
        states, start = tuple(lean.state(row) for lean in self._leans), (END,) * ORDER
        told = (lean.lengths[at] for lean, at in zip(self._leans, states, strict=True) if lean.lengths and at >= 0)
        lengths = next(filter(None, told), self.lengths)
        wanted, longest = min(between(lengths, luck), LARGEST_FAKE) + 1, math.ceil(self.lengths[-1]) + 1
        text, whole, context = "", "", start  # `whole` is as far as the last word that may end one
        for _ in range(2 * int(wanted) + 10):
            is_near = len(text) >= wanted - min(LEEWAY, NEAR * wanted)
            if is_near and context[-1] in self._last_words:
                return text.strip()
            for _ in range(1 if is_near else REDRAWS):
                if (token := self._next(context, states, luck)) != END:
                    break
            if token == END or context == (token,) * ORDER:
                if len(text) >= LEAST * wanted or (text and not self.closing):
                    return text.strip()
                text += self.closing * text[-1:].isalnum()
                context = self._between_sentences if text and context != self._between_sentences else start
                continue
            word = self._spelled(token, luck)
            if text and len(text) + len(word) > min(
                longest - len(self.closing), wanted + min(LEEWAY, max(NEAR * wanted, len(word) / 2))
            ):
                break
            text, context = text + word, (*context, token)[-ORDER:]
            whole = text if token in self._last_words else whole
        text = whole if len(whole) >= SHORTEST * wanted else text
        text = text.strip().rstrip(",;:-(&/ ") or invented_word(luck, self.letters)
        return text + self.closing * text[-1].isalnum()
