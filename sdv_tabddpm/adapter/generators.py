"""Describe SDV's generators of keys and fakes, for the light package's own."""

from __future__ import annotations

import string
import sys
from typing import Any

from rdt import transformers as rdt

if sys.version_info >= (3, 11):
    from re import _parser as regex_parser  # type: ignore[attr-defined]
else:
    import sre_parse as regex_parser

AT_RANDOM = "is_drawn_at_random"  # marks a generator of RDT's, in a saved synthesizer too
OPEN_REPEAT = 16  # the length that `*` and `+` stand for
PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " "
CATEGORIES = {
    "CATEGORY_DIGIT": string.digits,
    "CATEGORY_WORD": string.ascii_letters + string.digits + "_",
    "CATEGORY_SPACE": " ",
}


def _alphabet(kind: str, argument: Any) -> str:
    if kind == "LITERAL":
        return chr(argument)
    if kind == "RANGE":
        return "".join(map(chr, range(argument[0], argument[1] + 1)))
    if kind == "ANY":
        return PRINTABLE
    if kind == "CATEGORY" and str(argument).replace("NOT_", "") in CATEGORIES:
        members = CATEGORIES[str(argument).replace("NOT_", "")]
        return "".join(each for each in PRINTABLE if (each in members) != ("NOT_" in str(argument)))
    if kind == "IN":
        return "".join(dict.fromkeys("".join(_alphabet(str(part), value) for part, value in argument)))
    raise NotImplementedError(f"its regex_format uses {kind}")


def alphabets_of(parsed: Any) -> list[str]:
    """The characters allowed at each position of the longest text that matches."""
    alphabets: list[str] = []
    for kind, argument in parsed:
        if str(kind) in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, inner = argument
            alphabets += alphabets_of(inner) * (max(least, OPEN_REPEAT) if most == regex_parser.MAXREPEAT else most)
        elif str(kind) == "SUBPATTERN":
            alphabets += alphabets_of(argument[-1])
        elif str(kind) != "AT":
            alphabets.append(_alphabet(str(kind), argument))
    return alphabets


def _optional(parsed: Any) -> list[int]:
    """The positions of that text that a shorter one lacks, where one character is repeated."""
    positions, end = list[int](), 0
    for kind, argument in parsed:
        end += len(alphabets := alphabets_of([(kind, argument)]))
        if str(kind) == "MAX_REPEAT" and len(alphabets) == argument[1] and argument[0]:
            positions += range(end - argument[1] + argument[0], end)
    return positions


def _faker(transformer: Any) -> tuple[str, dict[str, Any]]:
    function, arguments = transformer.function_name, dict(transformer.function_kwargs or {})
    text = arguments.get("text", "")
    if function == "random_int" and arguments.get("step", 1) == 1:
        return "integers", {"low": arguments.get("min", 0), "high": arguments.get("max", 9999)}
    if function in ("bothify", "lexify", "numerify") and text and not set(text) & set("!@$"):
        wildcards = {"?": arguments.get("letters", string.ascii_letters)} if function != "numerify" else {}
        wildcards |= {"#": string.digits, "%": string.digits[1:]} if function != "lexify" else {}
        return "pattern", {"alphabets": [wildcards.get(character, character) for character in text]}
    locales = transformer.locales or ["en_US"]
    locales = [locales] if isinstance(locales, str) else list(locales)
    return "fake", {"function": function, "arguments": arguments, "locales": locales}


def describe_generator(transformer: Any) -> dict[str, Any]:
    """An entry for `GENERATORS`. Raises NotImplementedError, with the cause, for any other generator."""
    rule = getattr(transformer, "cardinality_rule", None)
    if rule not in (None, "unique"):
        raise NotImplementedError(f"its generator has cardinality_rule={rule!r}")
    parameters: dict[str, Any]
    if type(transformer) is rdt.RegexGenerator:
        kind, parameters = (
            "pattern",
            {"alphabets": alphabets_of(parsed := regex_parser.parse(transformer.regex_format))},
        )
        parameters |= {"optional": _optional(parsed)} if hasattr(transformer, AT_RANDOM) else {}
    elif type(transformer) is rdt.AnonymizedFaker:
        kind, parameters = _faker(transformer)
    elif type(transformer) is rdt.IndexGenerator:
        kind, prefix, suffix = "counter", transformer.prefix or "", transformer.suffix or ""
        parameters = {"prefix": prefix, "first": transformer.starting_value, "suffix": suffix}
    else:
        raise NotImplementedError(f"its generator is a {type(transformer).__name__}")
    has_nulls = getattr(transformer, "missing_value_generation", None) == "random"
    shared = {
        "column": transformer.columns[0],
        "unique": rule == "unique" and parameters.get("function") != "uuid4",  # which a row's number would spoil
        "null_share": float(getattr(transformer, "_nan_frequency", 0)) if has_nulls else 0.0,
    }
    return {"kind": kind, "parameters": shared | parameters}
