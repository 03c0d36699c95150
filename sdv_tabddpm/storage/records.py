"""The stored forms of settings, and of the schema by which a saved synthesizer writes its copy."""

from __future__ import annotations

from tabddpm_onnx.core.families.restoring import FOREIGN_KEY
from tabddpm_onnx.core.formats.records import Data, Record

from ..diffusion.settings import Settings
from ..model.course import Lesson
from ..schema.dataset import ColumnSchema, ColumnType, Schema, TableSchema

SETTINGS = Record(
    Settings,
    """denoiser layers timesteps sampling_steps schedule regress_on prior solver known_row_share optimizer
    learning_rate batch_size train_steps warm_up_steps cool_down held_out_share""",
)
LESSON = Record(
    Lesson, "teacher teacher_settings ordered is_guided rows settings", teacher_settings=SETTINGS, settings=SETTINGS
)
_TYPE = Record(ColumnType, "kind size scale", "specials")
_COLUMN = Record(
    ColumnSchema,
    "type is_required is_computed sequence identity entry is_chosen",
    "null_word spelling cell_format",
    type=_TYPE,
)
_KEYS = (
    "columns primary_key unique indexes detected is_reference is_catalogue format separator namespace decimal metadata"
)
_TABLES = {"*": Record(TableSchema, _KEYS, columns={"*": _COLUMN})}
SCHEMA = Record(
    Schema,
    """tables foreign_keys lone_name engine statements removals namespace views triggers late_keys broken_keys
    shared_ids locale""",
    tables=_TABLES,
    **dict.fromkeys(["foreign_keys", "late_keys", "broken_keys"], FOREIGN_KEY),
)


def read_lesson(stored: Data) -> Lesson | None:
    return LESSON.read(stored["lesson"]) if stored.get("lesson") else None


def refuse_newer(version: int, newest: int, what: object) -> None:
    if version > newest:
        raise ValueError(f"{what} was written by a newer sdv-tabddpm. Upgrade the package to open it.")
