"""The next token of a text, from the n-grams that enough people wrote."""

from __future__ import annotations

from itertools import accumulate
from operator import mul
from typing import Any

from .leans import Lean, States
from .luck import Luck, place_by

END = 0  # the token before a text's first, and after its last
ORDER = 3  # the most tokens that the next one follows from
START = (END,) * ORDER
MOST_KNOWN = 200_000  # options that are remembered
STOPS = frozenset(".!?\u3002\u0964")

Context = tuple[int, ...]  # tokens or a class, for what follows them; or minus a class, for its members
Options = tuple[list[int], list[float]]  # tokens, and the running sums of their weights with the back-off's last


class Grams:
    """It takes the parameters of a `Text`."""

    def __init__(self, tokens: list[str], grams: dict[str, list[Any]], classes: list[int], leans: list[Lean]) -> None:
        self._size, self._classes, self._leans = len(tokens), classes, leans
        self._grams = {tuple(map(int, context.split())): each for context, each in grams.items()}
        self._lifts: dict[States, dict[int, float]] = {}
        self._known: dict[tuple[Context, States], Options] = {}
        self._stop_chances: dict[Context, float] = {}
        self.stops = {END, *(place for place, token in enumerate(tokens) if token.strip() in STOPS)}
        after = ((each,) for each in sorted(self.stops - {END}) if (each,) in self._grams)
        going_on = {each: sum(self._grams[each][1]) * (1 - self.stop_chance(each)) for each in after}
        self.between_sentences: Context = max(going_on, key=going_on.__getitem__) if any(going_on.values()) else START

    def _lifts_under(self, states: States) -> dict[int, float]:
        if states not in self._lifts:
            lifts: dict[int, float] = {}
            for lean, state in zip(self._leans, states, strict=True):
                for token, lift in zip(*lean.lifts[state], strict=True) if state >= 0 else ():
                    lifts[token] = lifts.get(token, 1) * lift
            self._lifts[states] = lifts
        return self._lifts[states]

    def _shorter(self, context: Context) -> Context:
        """Without its first token. After the last comes that one's class."""
        is_word = len(context) == 1 and context[0] < len(self._classes)
        return self._longest((self._classes[context[0]],) if is_word else context[1:])

    def _longest(self, context: Context) -> Context:
        return context if not context or context in self._grams else self._shorter(context)

    def _mean_lift(self, context: Context, states: States) -> float:
        _, counts, others = self._grams[context]
        return float(self._options(context, states)[1][-1] / (sum(counts) + others))

    def _options(self, context: Context, states: States) -> Options:
        if options := self._known.get((context, states)):
            return options
        (tokens, counts, others), lifts = self._grams[context], self._lifts_under(states)
        factors = (lifts.get(each, 1) if each < self._size else self._mean_lift((-each,), states) for each in tokens)
        back_off = [others * self._mean_lift(self._shorter(context), states)] if others else []
        options = tokens, list(accumulate([*map(mul, counts, factors), *back_off]))
        if len(self._known) >= MOST_KNOWN:
            self._known.clear()
        self._known[context, states] = options
        return options

    def after(self, context: Context, states: States, luck: Luck) -> int:
        tokens, running = self._options(context := self._longest(context), states)
        if (place := place_by(running, luck)) == len(tokens):
            return self.after(self._shorter(context), states, luck)
        return tokens[place] if tokens[place] < self._size else self.after((-tokens[place],), states, luck)

    def stop_chance(self, context: Context) -> float:
        """That a sentence ends after it."""
        if (context := self._longest(context)) not in self._stop_chances:
            tokens, counts, others = self._grams[context]
            chances = (each in self.stops if each < self._size else self.stop_chance((-each,)) for each in tokens)
            stops = sum(map(mul, counts, chances)) + (others and others * self.stop_chance(self._shorter(context)))
            self._stop_chances[context] = stops / (sum(counts) + others)
        return self._stop_chances[context]
