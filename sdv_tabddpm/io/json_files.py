"""What a user gives as a JSON file, or in Python as the same data: settings, metadata and what is public."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..schema.dataset import Schema
from ..schema.metadata import from_metadata


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def read_json(given: Any) -> Any:
    try:
        return json.loads(Path(given).read_bytes()) if is_path(given) else given
    except ValueError as error:
        raise ValueError(f"{given} is not valid JSON: {error}") from error


def read_object(given: Any, keys: Collection[str] | None = None) -> dict[Any, Any]:
    """A JSON object, with none but `keys`."""
    if not isinstance(content := read_json(given), Mapping):
        raise ValueError(f"{given} must hold a JSON object, in braces.")
    if keys is not None and (unknown := [key for key in content if key not in keys]):
        raise ValueError(f"{given} has the key {unknown[0]!r}, which is not one of {', '.join(keys)}.")
    return dict(content)


def read_metadata(given: Any) -> Schema:
    """Also from SDV's own `Metadata`."""
    content = read_object(given.to_dict() if hasattr(given, "to_dict") else given)
    return from_metadata(content, given if is_path(given) else "`metadata`")
