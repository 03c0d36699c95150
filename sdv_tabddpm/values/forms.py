"""Learn the form of a column's cells: pictures, JSON, lists, links, points and codes, or else text."""

from __future__ import annotations

import base64
import json
import re
import string
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.values.makers import FAKED, Recipe, faker_of
from tabddpm_onnx.core.values.text import LOWER, TITLE, UPPER

from ..detect import headers
from ..detect.columns import Doubt, Evidence, detect_column
from ..detect.headers import Header
from .cells import Cells, choice, number, with_common
from .images import TAG, around_a_tag, blank_like
from .locales import countries_with_addresses
from .text import learn_text
from .tokens import Tokenizer, kind_of, shape_of

MOSTLY, LITTLE_KNOWN = 0.8, 0.25  # of the cells; and of the words, below which a kind of label is made up afresh
MOST_FIELDS, MOST_FORMS, DEEPEST, MOST_BYTES = 200, 20, 12, 32
HEX = "0123456789abcdef"
SLOT = re.compile(r"(?<![\w.])-?\d+\.\d+(?![\w.])|[^\W_]+")
LIST = re.compile(r"""(?s)([\[{(]?['"]?)(.*?)(['"]?[\]})]?)""")
SEPARATOR = re.compile(r"""['"]?(?:[,;]| ?\|) ?['"]?""")
SCHEME = re.compile(r"\$?[a-z0-9_-]{1,16}[$:](?:\d{1,7}\$|v=\d+\$[\w=,]+\$|sha\d+:\d+\$)?|eyJ")
ENCODED = re.compile(r"(data:image/\w+;base64,)?[A-Za-z0-9+/]{16}")


def template(texts: list[str], parts: list[Recipe]) -> Recipe:
    return {"kind": "template", "parts": parts, "texts": texts}


def _forms(cells: Cells) -> dict[Any, int]:
    """Those that enough people have; or else the commonest, which says nothing of a cell's contents."""
    return dict(list(cells.common().items())[:MOST_FORMS] or Counter(cells.values).most_common(1))


def _blank(value: Any) -> tuple[bytes, str] | None:
    """For a picture as bytes, as hexadecimal digits or in Base64. Also how it is written, or what precedes Base64."""
    if isinstance(value, bytes):
        start, spelling = value[:12], "bytes"
    elif re.match("[0-9a-f]{24}", value):
        start, spelling = bytes.fromhex(value[:24]), "hex"
    elif found := ENCODED.match(value):
        start, spelling = base64.b64decode(found[0][-16:]), found[1] or ""
    else:
        return None
    return (blank, spelling) if (blank := blank_like(start)) else None


def _picture(blank: bytes, spelling: str) -> Recipe:
    if spelling == "bytes":
        return choice({blank: 1})
    if spelling == "hex":
        texts, length = [each.hex() for each in around_a_tag(blank)], 2 * TAG
    else:
        head, tail = (base64.b64encode(each).decode() for each in around_a_tag(blank))
        texts, length = [spelling + head, tail], TAG // 3 * 4
    return template(texts, [{"kind": "shape", "shape": "a" * length, "alphabet": HEX}])


def _pictures(cells: Cells) -> Recipe | None:
    blanks = Counter(map(_blank, cells.values[:1000]))
    if 2 * blanks[None] >= blanks.total():
        return None
    return choice({}, [(_picture(*each), count) for each, count in blanks.items() if each])


def secret(cells: Cells) -> Recipe:
    """With the scheme of a hash, which a program may read. Nothing else of it is kept, however common."""
    text = cells.values[0]
    start = found[0] if (found := SCHEME.match(text)) and len(text) > 30 else ""
    shape = re.sub(r"[^$]" if start != "eyJ" else r"[^.]", "a", text[len(start) :]) if start else "a" * 12
    return template([start, ""], [{"kind": "shape", "shape": shape, "alphabet": string.ascii_letters + string.digits}])


def _shapes(cells: Cells) -> Recipe:
    if cells.share("[0-9a-f]{8,}") == 1 and cells.share(r"\d+") < MOSTLY:
        length = min(int(np.median([*map(len, cells.values)])) // 2, MOST_BYTES) * 2
        return {"kind": "shape", "shape": "a" * length, "alphabet": HEX}
    kinds = cells.map(lambda word: kind if (kind := kind_of(word)) in (LOWER, TITLE, UPPER) else shape_of(word[:100]))
    return choice({}, [({"kind": "shape", "shape": shape}, count) for shape, count in _forms(kinds).items()])


def _slot(cells: Cells) -> Recipe:
    if cells.share(r"-?\d+\.\d+") == 1:
        return number(cells.map(float), format="fixed")
    return with_common(
        cells, _shapes, lambda word: word.casefold() not in cells.names and not re.search(r"\d{5}", word)
    )


def _slotted(cells: Cells) -> Recipe:
    """The signs between words and numbers stay, and each of those is learned by its place."""
    skeletons, options = cells.map(lambda text: SLOT.sub(lambda slot: "\2" if "." in slot[0] else "\1", text)), []
    for skeleton, count in _forms(skeletons).items():
        own = cells.where(each == skeleton for each in skeletons.values).map(SLOT.findall)
        parts = [_slot(replace(own, values=list(words))) for words in zip(*own.values, strict=True)]
        texts = re.split("[\1\2]", skeleton)
        if scheme := re.fullmatch("https?", own.values[0][0]) if parts and texts[1].startswith("://") else None:
            parts[0] = choice({scheme[0]: 1})  # however few have it
        options.append((template(texts, parts), count))
    return choice({}, options)


def _counts(items: Cells) -> Recipe:
    return choice(dict(_forms(items.map(len))))


def _listed(cells: Cells) -> Recipe | None:
    """Items that repeat far more often than their lists do."""
    parts = [LIST.fullmatch(text) for text in cells.values]
    [((start, end), count)] = Counter((each[1], each[3]) for each in parts if each).most_common(1)
    separators = Counter(each for text in cells.values[:1000] for each in SEPARATOR.findall(text))
    if count < len(cells) / 2 or separators.total() < min(len(cells), 1000) / 4:
        return None
    [(separator, _)] = separators.most_common(1)
    lists = replace(cells, values=[each[2].split(separator) if each and each[2] else [] for each in parts])
    items = lists.spread(lists.values)
    is_plain = items.share(r"\S+(?: \S+){0,3}") >= MOSTLY and items.share(r"-?\d+\.\d+") < MOSTLY
    # Two parts may be a town and its state.
    is_list = sum(items.common().values()) >= len(items) / 2 and np.mean([len(each) > 2 for each in lists.values]) > 0.1
    if not is_plain or cells.share(r".*[.!?]") > 0.5 or not (start or is_list or " " not in separator):
        return None
    if not start and max(Counter(map(len, lists.values)).values()) > MOSTLY * len(cells):
        return None  # each part has its place, as in an address
    is_unique = all(len(set(each)) == len(each) for each in lists.values)
    listed = {
        "kind": "items",
        "parts": [_counts(lists), _strings(items)],
        "is_unique": is_unique,
        "separator": separator,
    }
    return template([start, end], [listed])


def _fields(objects: Cells, depth: int) -> Recipe:
    """A key that few objects have may be an id or a name, unless the table has hardly more."""
    keys = objects.spread([list(each) for each in objects.values])
    counts, is_tiny = Counter(keys.values), objects.crowd[objects.rows].count() < 2 * objects.crowd.to_list
    common = keys.common()
    names = [name for name in counts if name in common or (is_tiny and re.fullmatch(r"[A-Za-z_]+\d?", name))][
        :MOST_FIELDS
    ]
    having = (replace(objects.where(name in each for each in objects.values), header=name) for name in names)
    parts = [_json_values(each.map(lambda fields, name=each.header: fields[name]), depth + 1) for each in having]  # type: ignore[misc]
    return {"kind": "fields", "parts": parts, "names": names, "shares": [counts[name] / len(objects) for name in names]}


def _arrays(arrays: Cells, depth: int) -> Recipe:
    items, lengths = arrays.spread(arrays.values), set(map(len, arrays.values))
    if len(lengths) == 1 and max(lengths) <= 4 and not any(isinstance(each, str | dict) for each in items.values):
        parts = [
            _json_values(replace(arrays, values=list(each)), depth + 1) for each in zip(*arrays.values, strict=True)
        ]
        return {"kind": "items", "parts": parts, "is_fixed": True}  # as a point is
    is_unique = all(len(set(map(repr, each))) == len(each) for each in arrays.values)
    return {"kind": "items", "parts": [_counts(arrays), _json_values(items, depth + 1)], "is_unique": is_unique}


def _json_numbers(cells: Cells) -> Recipe:
    if Header(cells.header).has(headers.SECRET | headers.PHONE) or Header(cells.header).names_an_id:
        digits = len(str(abs(int(np.median(cells.values)))))
        return {"kind": "number", "quantiles": [10.0 ** (digits - 1), 10.0**digits - 1], "digits": 0}
    return with_common(cells, number)


def _json_values(cells: Cells, depth: int) -> Recipe:
    kinds = [float if type(each) is int else type(each) for each in cells.values]
    truths = Counter(each for each in cells.values if each is None or isinstance(each, bool))
    learners: dict[type, Any] = {float: _json_numbers, str: _strings}
    learners |= (
        {dict: lambda own: _fields(own, depth), list: lambda own: _arrays(own, depth)} if depth < DEEPEST else {}
    )
    parts = [
        (learn(cells.where(each is kind for each in kinds)), kinds.count(kind))
        for kind, learn in learners.items()
        if kind in kinds
    ]
    return choice(dict(truths) or ({} if parts else {None: 1}), parts)


def _json(cells: Cells) -> Recipe | None:
    def parsed(text: str) -> Any:
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_constant=lambda _: None)

    if cells.share(r"\s*[\[{].*") < MOSTLY:
        return None
    documents = cells.map(parsed)
    documents = documents.where(isinstance(each, dict | list) for each in documents.values)
    if len(documents) < MOSTLY * len(cells):
        return None
    separators = [", ", ": "] if cells.share(r'.*(?:": |[\d"\]}], ).*') > 0.5 else [",", ":"]
    return {"kind": "json", "parts": [_json_values(documents, 0)], "separators": separators}


def faked(function: str, cells: Cells) -> Recipe:
    return {"kind": "faked", "function": function, "places": cells.places}


def _strings(cells: Cells) -> Recipe:
    """A field of JSON or the items of a list, each like a column."""
    try:
        entry = detect_column(Evidence(cells.header, pd.Series(cells.values, dtype=object)))
    except Doubt as doubt:
        entry = doubt.entry
    sdtype = "ipv4" if entry["sdtype"] == "ipv4_address" else entry["sdtype"]
    if format := entry.get("datetime_format"):
        moments = pd.to_datetime(pd.Series(cells.values), format=format, errors="coerce", utc=True)
        seconds = replace(cells, values=(moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().tolist()).where(
            moments.notna()
        )
        if len(seconds):
            return number(seconds, format=format.replace("%z", "+00:00"), is_date=True)
    if sdtype in FAKED and sdtype not in headers.PLACES.values():
        return secret(cells) if sdtype == "password" else faked(sdtype, cells)
    if sdtype == "id":
        return _slotted(
            replace(
                cells,
                names=cells.names | {word.casefold() for each in cells.values for word in re.findall(r"\d+", each)},
            )
        )
    is_personal = Tokenizer(cells).is_personal
    return with_common(cells, learn_form, lambda text: not is_personal(text))


def _label(cells: Cells) -> Recipe | None:
    """By the header, where the cells share too few words to show what they are."""
    header = Header(cells.header)
    if header.has(headers.COMPANY):
        faker = faker_of(cells.places["locale"])
        endings = {each for source in faker.providers for each in getattr(source, "company_suffixes", ())}
        return template(
            ["", " ", ""], [{"kind": "shape", "shape": TITLE}, choice(dict.fromkeys(sorted(endings) or ["Ltd"], 1))]
        )
    return faked("job", cells) if header.has(headers.JOB) else None


def learn_form(cells: Cells, labels: Mapping[str, pd.Series] = {}, numbers: Mapping[str, pd.Series] = {}) -> Recipe:
    """The cells are text or bytes. `labels` and `numbers` are the columns that text may lean to."""
    if recipe := _pictures(cells):
        return recipe
    if isinstance(cells.values[0], bytes):
        return choice({bytes(1): 1})
    if recipe := _json(cells) or _listed(cells):
        return recipe
    place = next((headers.PLACES[word] for word in Header(cells.header).words if word in headers.PLACES), None)
    is_code = cells.share(r"(?=.*(?:\d|://|\w[/\\._]\w))\S+(?: \S+)?|[A-Z]{1,4}|[A-Z]*[-\d\s.,()\[\]]+") >= MOSTLY
    if is_code and (cells.share(r"\S+|[^a-z]*") >= MOSTLY or not Header(cells.header).has(headers.NAME)):
        return _slotted(cells)
    if place and cells.share(r"\D+") >= MOSTLY:  # a country is mostly one that its row's address can suit
        suited = countries_with_addresses() if place == "country" else []
        return choice(dict.fromkeys(suited, 1), [(faked(place, cells), 1 + len(suited) / 5)])
    text = learn_text(cells, labels, numbers)
    return (_label(cells) if text.known < LITTLE_KNOWN else None) or text.recipe
