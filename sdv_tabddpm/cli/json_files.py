"""The JSON files that a user gives: settings, metadata and constraints."""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

# A programmed constraint is code, which a file of data must not name.
CONSTRAINTS = ("FixedCombinations", "FixedIncrements", "Inequality", "OneHotEncoding", "Range")


def _read(path: str | Path) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


def read_object(path: str | Path, keys: Collection[str] | None = None) -> dict[str, Any]:
    """A JSON object, with none but `keys`."""
    content = _read(path)
    if not isinstance(content, dict):
        raise ValueError(f"{path} must hold a JSON object, in braces.")
    if keys is not None and (unknown := [key for key in content if key not in keys]):
        raise ValueError(f"{path} has the key {unknown[0]!r}, which is not one of {', '.join(keys)}.")
    return content


def metadata_from(description: Any, path: str | Path) -> Any:
    from sdv.metadata import Metadata

    try:
        metadata = Metadata.load_from_dict(description)
        metadata.validate()
    except Exception as error:  # SDV lets whatever a malformed entry causes escape
        raise ValueError(f"{path} is not valid SDV metadata: {error}") from error
    if len(metadata.tables) != 1:
        raise ValueError(f"{path} must describe one table, not {len(metadata.tables)}.")
    return metadata


def sdtypes_of(metadata: Any) -> dict[str, str]:
    columns = next(iter(metadata.tables.values())).columns if metadata else {}
    return {name: entry["sdtype"] for name, entry in columns.items()}


def _read_constraints(path: str, *, is_related: bool) -> list[Any]:
    """SDV's own loader is in version 2 only, and skips what it cannot load."""
    entries = _read(path)
    if not isinstance(entries, list) or not all(
        isinstance(entry, dict) and isinstance(entry.get("parameters"), dict) for entry in entries
    ):
        raise ValueError(f'{path} must hold a list of constraints, each with a "class_name" and "parameters".')
    from sdv import cag

    constraints = []
    for entry in entries:
        if (name := entry.get("class_name")) not in CONSTRAINTS:
            raise ValueError(f"{path} has the constraint {name!r}, which is not one of {', '.join(CONSTRAINTS)}.")
        try:
            # A single table is the one meant, whatever it was called where the file was written.
            constraints.append(getattr(cag, name)(**entry["parameters"] | ({} if is_related else {"table_name": None})))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} has a {name} that is not valid: {error}") from error
    return constraints


def add_constraints(synthesizer: Any, path: str | None, *, is_related: bool = False) -> None:
    if path and (constraints := _read_constraints(path, is_related=is_related)):
        try:
            synthesizer.add_constraints(constraints)
        except Exception as error:  # SDV has several classes for this
            raise ValueError(f"{path} does not suit the table{'s' * is_related}: {error}") from error
