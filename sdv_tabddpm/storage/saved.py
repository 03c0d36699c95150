"""A fitted table as plain data and arrays, which is our part of a saved synthesizer."""

from __future__ import annotations

import torch

from tabddpm_onnx.core.formats.records import (
    COLUMN,
    Data,
    Record,
    column_from_version_1,
    decoder_from_version_1,
    layout_from_version_1,
    read_layout,
    write_layout,
)

from ..diffusion.training import TrainingReport
from ..model.fitted_table import FittedTable
from ..model.network import Network, build_diffusion
from ..model.options import Options
from ..table.preparation import ColumnSet
from .records import LESSON, SETTINGS, read_lesson, refuse_newer

FORMAT_VERSION = 3
OPTIONS = Record(
    Options,
    """epochs batch_size verbose enable_gpu recipe target_column max_fit_seconds random_state min_count checkpoint_path
    layers learning_rate train_steps timesteps denoiser find_rules""",
    "epsilon delta person max_rows_per_person",
)
REPORT = Record(TrainingReport, "step epoch loss held_out_loss progress", "is_teacher")


def write_column_set(column_set: ColumnSet) -> Data:
    columns = [COLUMN.write(column) for column in column_set.columns.values()]
    return {"columns": columns, "rewritten": column_set.rewritten, "decoders": column_set.decoders}


def read_column_set(data: Data) -> ColumnSet:
    return ColumnSet({each["name"]: COLUMN.read(each) for each in data["columns"]}, data["rewritten"], data["decoders"])


def write_table(table: FittedTable) -> Data:
    diffusion = table.network.diffusion
    return {
        "format_version": FORMAT_VERSION,
        "options": OPTIONS.write(table.options),
        "schema": write_column_set(table.column_set),
        "layout": write_layout(table.network.layout),
        "settings": SETTINGS.write(diffusion.settings),
        "label": diffusion.shape.label,
        "weights": {name: tensor.numpy() for name, tensor in diffusion.state_dict().items()},
        "reports": [REPORT.write(report) for report in table.reports],
        "training_cost": table.training_cost,
        "lesson": table.lesson and LESSON.write(table.lesson),
        "stream": table.random.bit_generator.state,
    }


def read_table(data: Data) -> FittedTable:
    refuse_newer(data["format_version"], FORMAT_VERSION, "This table")
    layout = read_layout(data["layout"])
    diffusion = build_diffusion(SETTINGS.read(data["settings"]), layout, data["label"], seed=0)
    diffusion.load_state_dict({name: torch.tensor(array) for name, array in data["weights"].items()})
    options = OPTIONS.read(data["options"])
    column_set, reports = read_column_set(data["schema"]), data["reports"]
    table = FittedTable(options, column_set, Network(diffusion, layout), list(map(REPORT.read, reports)))
    table.training_cost, table.random.bit_generator.state = data["training_cost"], data["stream"]
    table.lesson = read_lesson(data)
    return table


def column_set_from_version_1(facts: Data) -> Data:
    decoders = {name: decoder_from_version_1(entry) for name, entry in facts["own_decoders"].items()}
    return facts | {"columns": list(map(column_from_version_1, facts["columns"])), "decoders": decoders}


def table_from_version_1(options: Data, facts: Data, model: Data | None, reports: list[Data]) -> Data:
    """Version 1 spread a table over these attributes of its synthesizer, and had no model of keys alone."""
    column_set = column_set_from_version_1(facts)
    if model is None:
        return write_table(FittedTable.of_nothing(OPTIONS.read(options), read_column_set(column_set)))
    return model | {
        "format_version": 2,
        "options": options,
        "schema": column_set,
        "layout": layout_from_version_1(model["fields"]),
        "reports": reports,
        "training_cost": facts["trained_rows"],
    }
