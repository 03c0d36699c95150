"""A synthesizer's attributes, to and from the state that SDV pickles. The others are plain already, or SDV's."""

from __future__ import annotations

from typing import Any

from tabddpm_onnx.core.families.restoring import RESTORATION
from tabddpm_onnx.core.flat.plan import FLAT_PLAN
from tabddpm_onnx.core.formats.records import REQUIREMENTS, Data, renamed

from ..storage import saved
from ..storage.distilled import DISTILLED
from ..storage.families import read_families, write_families
from ..storage.records import SCHEMA, refuse_newer
from .scrubbing import without_detected

STORED: dict[str, tuple[Any, Any]] = {
    "_schema": (saved.write_column_set, saved.read_column_set),
    "_model": (saved.write_table, saved.read_table),
    "_distilled": (DISTILLED.write, DISTILLED.read),
    "_requirements": (REQUIREMENTS.write, REQUIREMENTS.read),
    "_dataset_schema": (SCHEMA.write, SCHEMA.read),
    "_families": (write_families, read_families),
    "_flat": (FLAT_PLAN.write, FLAT_PLAN.read),
    "_restoration": (RESTORATION.write, RESTORATION.read),
}


def to_state(attributes: Data) -> Data:
    state = renamed(attributes, _column_set="_schema") | {"_format_version": saved.FORMAT_VERSION}
    ours = {name: write(state[name]) for name, (write, _) in STORED.items() if state.get(name)}
    described = {name: part for name, part in (state | ours).items() if name not in ours or name == "_dataset_schema"}
    return {**ours, **without_detected(described, {})}


def from_state(state: Data) -> Data:
    refuse_newer(version := state.get("_format_version", 2), saved.FORMAT_VERSION, "This synthesizer")
    if version == 1:
        state = {**state, "find_rules": True, "optimize": "fidelity", "epsilon": None, "delta": None, "public": None}
        facts, model, reports, _ = (state.pop(name) for name in ("_table", "_model", "_reports", "_in_hand"))
        state["_schema"] = saved.column_set_from_version_1(facts | {"own_decoders": {}}) if facts else None
        state["_model"] = saved.table_from_version_1(state, facts, model, reports) if state["_fitted"] else None
    state = state | {name: read(state[name]) for name, (_, read) in STORED.items() if state.get(name)}
    return renamed(state, _schema="_column_set")
