"""Turn what an export would ask Faker for into forms and lists of words, by watching what Faker picks."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from random import Random
from typing import Any, NamedTuple

import numpy as np
from faker import Factory
from faker.decode import unidecode

from tabddpm_onnx.core.values.lexicon import HEAVIEST
from tabddpm_onnx.core.values.makers import DEFAULT_LOCALE, Recipe
from tabddpm_onnx.core.values.people import name_functions

# Those whose parts may be combined freely. A number with a check digit may not.
FUNCTIONS = re.compile(
    r"(first_|last_|user_)?name(_male|_female)?|(safe_|free_|company_)?email|phone_number|job|company|prefix|suffix"
    r"|(street_|secondary_)?address|street_name|building_number|(post|zip|country_)code|city|state(_abbr)?"
    r"|administrative_unit|country"
)
MOST_WORDS, FEWEST_WORDS = 2_000, 200  # of a list; its share of the first where there are several locales
WILDCARDS = {"#": [*string.digits], "%": [*"123456789"], "$": [*"23456789"]}  # of Faker's patterns
WILDCARDS |= {"!": WILDCARDS["#"] + [""] * 10, "@": WILDCARDS["%"] + [""] * 9}
WILDCARDS |= {"#" * digits: [f"{each:0{digits}}" for each in range(10**digits)] for digits in (2, 3)}
WILDCARDS |= {"^": [*"0123456789abcdef"], "&": [*"89ab"]}
HASHES = {"md5": "^" * 32, "sha1": "^" * 40, "sha256": "^" * 64, "uuid4": "^^^^^^^^-^^^^-4^^^-&^^^-^^^^^^^^^^^^"}
PATTERN = re.compile("[{#%?]")  # marks a pick that Faker goes on to fill in

Part = str | int
Spelling = Callable[[str], str]  # of a word; empty for one that is to be left out
Need = tuple[str, str]  # a function and a locale


class _Pick(NamedTuple):
    text: str
    among: tuple[Any, ...]
    weights: Sequence[float] | None


class _Watched(Random):
    def __init__(self) -> None:
        super().__init__(0)
        self.picks: list[_Pick] = []

    def _note(self, picked: Any, among: Any, weights: Any) -> None:
        """Each part of a record, such as a name in two scripts, is a pick of its own."""
        parts = zip(picked, zip(*among, strict=False), strict=False) if isinstance(picked, tuple) else [(picked, among)]
        self.picks += [_Pick(str(part), tuple(others), weights) for part, others in parts]

    def choice(self, seq: Any) -> Any:
        self._note(picked := super().choice(seq), seq, None)
        return picked

    def choices(self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1) -> list[Any]:
        for each in (picked := super().choices(population, weights, cum_weights=cum_weights, k=k)):
            self._note(each, population, weights if cum_weights is None else np.diff(cum_weights, prepend=0).tolist())
        return picked


class _Lists:
    def __init__(self, longest: int) -> None:
        self.longest, self.stored, self._places = longest, list[list[list[Any]]](), dict[Any, int]()

    def of_words(self, among: Sequence[Any], weights: Any = None, spell: Spelling = str) -> list[Part]:
        if (key := (tuple(among), spell)) not in self._places:
            shares: dict[str, float] = {}
            for each, weight in zip(map(str, among), weights or [1] * len(among), strict=True):
                if not PATTERN.search(each) and (spell(each) or not each):
                    shares[spell(each)] = shares.get(spell(each), 0) + weight
            words = sorted(shares)
            if len(words) > self.longest and not words[-1].isdigit():
                words = sorted(Random(0).sample(words, self.longest))
            unit = max(min(shares.values()), max(shares.values()) / HEAVIEST)
            counts = [max(1, round(shares[word] / unit)) for word in words]
            self._places[key] = len(self.stored)
            self.stored.append([words, counts if len(set(counts)) > 1 else []])
        return [self._places[key]]

    def of_pattern(self, pattern: str) -> list[Part]:
        runs = re.findall("#{2,3}|[#%$!@^&]|[^#%$!@^&]+", pattern)
        return [self.of_words(words)[0] if (words := WILDCARDS.get(run)) else run for run in runs]


def _as_in_an_email(word: str) -> str:
    return re.sub("[^a-z0-9]", "", unidecode(word).lower())


@cache
def _of_length(length: int) -> Spelling:
    return lambda word: word if len(word) == length else ""


def _spellings(word: str, value: str) -> list[Spelling]:
    """The ways in which a picked word may show in the value."""
    if word.isdigit():
        return [_of_length(len(word))]
    if value.isascii() and value.islower():
        return [_as_in_an_email]
    return [str.upper] if value.isupper() else [str, str.upper, str.capitalize]


def _form(value: str, picks: list[_Pick], lists: _Lists) -> tuple[Part, ...]:
    """Each pick that shows in the value gives way to the list that it came from. The longest go first."""
    pieces: list[str | list[Part]] = [value]  # text that is still open, or the parts that explain some

    def explain(pattern: str, parts: Callable[[], list[Part]]) -> bool:
        for place, piece in enumerate(pieces):
            if isinstance(piece, str) and (found := re.search(pattern, piece)):
                pieces[place : place + 1] = piece[: found.start()], parts(), piece[found.end() :]
                return True
        return False

    for pick in sorted(picks, key=lambda pick: -len(pick.text)):
        if PATTERN.search(pick.text):
            for pattern in filter(re.compile("[#%]").search, re.split(r"{{.*?}}|\?", pick.text)):
                signs = "".join(r"\d" if each in WILDCARDS else re.escape(each) for each in pattern)
                parts = partial(lists.of_pattern, pattern)
                if not explain(rf"(?<!\d){signs}(?!\d)", parts):
                    explain(rf"{signs}(?!\d)", parts)
            continue
        for spell in _spellings(pick.text, value):
            word = spell(pick.text)
            if (
                word
                and word in value
                and explain(re.escape(word), partial(lists.of_words, pick.among, pick.weights, spell))
            ):
                break
    # A long number that nothing explains, such as a postcode, keeps its start.
    for digits in (3, 2):
        while explain(rf"(?:(?<=\d\d)|(?<=\d\d-))\d{{{digits}}}(?!\d)", partial(lists.of_pattern, "#" * digits)):
            pass
    return tuple(part for piece in pieces if piece for part in ([piece] if isinstance(piece, str) else piece))


def _forms(function: str, faker: Any, lists: _Lists) -> list[list[Any]]:
    if function in HASHES:
        return [[lists.of_pattern(HASHES[function])], []]
    forms: Counter[tuple[Part, ...]] = Counter()
    for _ in range(min(HEAVIEST, lists.longest // 2)):
        faker.random.picks.clear()
        forms[_form(getattr(faker, function)(), faker.random.picks, lists) or ("",)] += 1
    return [list(map(list, forms)), list(forms.values())]


def _faker(locale: str) -> Any:
    """Its optional digits always show, so that a pattern has one length."""
    faker: Any = Factory.create(locale)
    for provider in faker.providers:
        provider.random_digit_or_empty = provider.random_digit
        provider.random_digit_not_null_or_empty = provider.random_digit_not_null
    return faker


def _locales(places: Mapping[str, Any]) -> list[str]:
    return [places["locale"], *places.get("by", {}).values()]


def _of_recipe(recipe: Recipe) -> Iterator[Need]:
    if recipe["kind"] == "faked":
        yield from ((recipe["function"], locale) for locale in _locales(recipe["places"]))
    for part in recipe.get("parts", ()):
        yield from _of_recipe(part)


def _needs(table: Mapping[str, Any]) -> Iterator[Need]:
    for fake in (each["parameters"] for each in table["generators"] if each["kind"] == "fake"):
        yield from ((fake["function"], locale) for locale in fake["locales"] if not fake["arguments"])
    for column in table["columns"]:
        if maker := column.get("maker"):
            yield from _of_recipe(maker)
        if person := column.get("person"):
            locales = _locales(person["places"]) if person.get("places") else person["locales"]
            yield from ((function, locale) for function in [*name_functions(person), "last_name"] for locale in locales)


def with_lexicon(table: dict[str, Any]) -> dict[str, Any]:
    """A table's description, with a `Lexicon` of the names and addresses that it makes up."""
    needs = sorted({need for need in _needs(table) if FUNCTIONS.fullmatch(need[0]) or need[0] in HASHES})
    if not needs:
        return table
    forms: dict[str, dict[str, Any]] = {locale: {} for _, locale in needs}
    fakers = {locale: _faker(locale) for locale in {*forms, DEFAULT_LOCALE}}
    lists = _Lists(max(FEWEST_WORDS, MOST_WORDS // len(forms)))
    for function, locale in needs:
        faker = fakers[locale if hasattr(fakers[locale], function) else DEFAULT_LOCALE]
        if hasattr(faker, function):
            faker.random = _Watched()
            forms[locale][function] = _forms(function, faker, lists)
    return table | {"lexicon": {"lists": lists.stored, "forms": forms}}
