"""The export's envelope: a version, a JSON description and a checksum, in ONNX's metadata_props."""

from __future__ import annotations

import base64
import datetime
import decimal
import hashlib
import json
import re
from typing import Any

import numpy as np
import pandas as pd

from .records import Data, column_from_version_1, decoder_from_version_1, layout_from_version_1

FORMAT_VERSION = 3
VERSION_KEY = "tabddpm.format_version"
DESCRIPTION_KEY = "tabddpm.description"
CHECKSUM_KEY = "tabddpm.sha256"
CHECKSUM_LENGTH = 64

# Categories that JSON has no type for: (tag, type, to text, from text). Subclasses come before their bases.
_TAGGED: list[tuple[str, Any, Any, Any]] = [
    ("$timestamp", datetime.datetime, lambda value: value.isoformat(), pd.Timestamp),
    ("$date", datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    ("$time", datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    ("$timedelta", datetime.timedelta, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    ("$decimal", decimal.Decimal, str, decimal.Decimal),
    ("$bytes", bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
]


def _tag(value: Any) -> Any:
    if isinstance(value, dict):
        tagged = {key: _tag(item) for key, item in value.items()}
        return {"$dict": list(map(list, tagged.items()))} if len(value) == 1 and set(value) <= set(_READERS) else tagged
    if isinstance(value, list):
        return [_tag(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": _tag(list(value))}
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, pd.Interval):
        return {"$interval": _tag([value.left, value.right, value.closed])}
    for tag, kind, to_text, _ in _TAGGED:
        if isinstance(value, kind):
            return {tag: to_text(value)}
    return value


_READERS: dict[str, Any] = {tag: from_text for tag, _, _, from_text in _TAGGED} | {
    "$tuple": tuple,
    "$float": float,
    "$dict": dict,  # whose one key, such as a table's name, would pass for a tag
    "$interval": lambda parts: pd.Interval(*parts),
}


def _untag(entry: dict[str, Any]) -> Any:
    tag = next(iter(entry), "")
    return _READERS[tag](entry[tag]) if len(entry) == 1 and tag in _READERS else entry


def to_json(description: Any) -> str:
    return json.dumps(_tag(description), separators=(",", ":"))


def from_json(text: str) -> Any:
    return json.loads(text, object_hook=_untag)


def checksum(content: bytes) -> bytes:
    """Of everything but the last bytes, which hold the checksum itself."""
    return hashlib.sha256(memoryview(content)[:-CHECKSUM_LENGTH]).hexdigest().encode()


def verify(content: bytes) -> None:
    """Refuse a file before onnxruntime parses any of it."""
    # In protobuf a property's value follows its key, after a field tag and a length.
    version = re.search(re.escape(VERSION_KEY.encode()) + rb"\x12[\x01-\x09](\d{1,9})", content)
    if version is None:
        raise ValueError("it is not a TabDDPM export, or it is cut short")
    if int(version[1]) > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {int(version[1])}, newer than the {FORMAT_VERSION} that this "
            "tabddpm-onnx reads. Upgrade the package"
        )
    if content[-CHECKSUM_LENGTH:] != checksum(content):
        raise ValueError("it is damaged, cut short or edited: its checksum does not match")


def upgraded(description: Data, version: int) -> Data:
    """An export's description as the newest version would have written it."""
    if version == 1:
        table = description["table"]
        table["columns"] = list(map(column_from_version_1, table["columns"]))
        table["decoders"] = list(map(decoder_from_version_1, table["decoders"]))
        table["layout"] = layout_from_version_1(table.pop("fields"))
    return description
