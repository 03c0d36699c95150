"""A synthesizer's attributes, to and from the state that SDV pickles. The others are plain already, or SDV's."""

from __future__ import annotations

from tabddpm_onnx.core.formats.records import REQUIREMENTS, Data, renamed

from ..storage import saved
from ..storage.distilled import DISTILLED
from ..storage.records import refuse_newer
from ..storage.schema import read_schema, write_schema


def to_state(attributes: Data) -> Data:
    column_set, table = attributes["_column_set"], attributes["_model"]
    distilled, schema, needs = map(attributes.get, ("_distilled", "_dataset_schema", "_requirements"))
    return renamed(attributes, _column_set="_schema") | {
        "_format_version": saved.FORMAT_VERSION,
        "_schema": column_set and saved.write_column_set(column_set),
        "_model": table and saved.write_table(table),
        "_distilled": distilled and DISTILLED.write(distilled),
        "_dataset_schema": schema and write_schema(schema),
        "_requirements": needs and REQUIREMENTS.write(needs),
    }


def from_state(state: Data) -> Data:
    refuse_newer(state["_format_version"], saved.FORMAT_VERSION, "This synthesizer")
    state = dict.fromkeys(("epsilon", "delta", "public", "_distilled")) | {"optimize": "fidelity"} | state
    if state["_format_version"] == 1:
        state = state | {"find_rules": True}
        facts, model, reports, _ = (state.pop(name) for name in ("_table", "_model", "_reports", "_in_hand"))
        state["_schema"] = saved.column_set_from_version_1(facts | {"own_decoders": {}}) if facts else None
        state["_model"] = saved.table_from_version_1(state, facts, model, reports) if state["_fitted"] else None
    column_set, table, distilled = state["_schema"], state["_model"], state["_distilled"]
    schema, needs = state.get("_dataset_schema"), state.get("_requirements")
    return renamed(state, _schema="_column_set") | {
        "_column_set": column_set and saved.read_column_set(column_set),
        "_model": table and saved.read_table(table),
        "_distilled": distilled and DISTILLED.read(distilled),
        "_dataset_schema": schema and read_schema(schema),
        "_requirements": needs and REQUIREMENTS.read(needs),
    }
