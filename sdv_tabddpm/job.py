"""What a caller asks for, under the flags' names. What cannot go together is refused before any table is read."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from faker.config import AVAILABLE_LOCALES

from tabddpm_onnx.core.arguments import as_count, option
from tabddpm_onnx.core.io.files import STANDARD_OUTPUT, check_outputs, is_same_file

from .detect.datasets import Choices
from .io.json_files import is_path, read_object
from .io.places import place_to_read
from .io.writing import Writing
from .model.options import Options
from .schema.dataset import Schema

SETTINGS = (
    *("epochs", "batch_size", "recipe", "target_column", "max_fit_seconds", "min_count", "checkpoint_path"),
    *("layers", "learning_rate", "train_steps", "timesteps", "find_rules"),
)
KINDS: list[tuple[Any, str, str]] = [
    (bool | np.bool_, "True or False", "quiet replace raw fail_on_poor drop_orphans day_first"),
    (numbers.Real, "a number", "scale"),
    (Mapping, "a dict by column", "type"),
    (str | os.PathLike, "a file's name", "report save_metadata checkpoint"),
    (str, "text", "encoding sheet table output_table format decimal locale"),
]
FOR_THE_REPORT = ("test", "target", "audit", "sensitive", "fail_on_poor")
FOR_ONE_TABLE = ("epsilon", "person", "target_column", "rows", "output_table", "sensitive")


@dataclass(frozen=True)
class Job(Choices):
    """`synthesize` and `fit` explain these."""

    encoding: str = "utf-8"
    sheet: str | None = None
    table: str | None = None
    locale: str | None = None
    quiet: bool = False
    seed: int | None = None
    checkpoint: str | os.PathLike[str] | None = None
    constraints: Any = None
    settings: Any = None
    public: Any = None
    rows: int | None = None
    scale: float | None = None
    condition: Mapping[Hashable, Any] | Sequence[str] = ()
    format: str | None = None
    output_table: str | None = None
    replace: bool = False
    raw: bool = False
    report: Any = None
    test: Any = None
    target: Any = None
    audit: Any = None
    sensitive: Any = None
    fail_on_poor: bool = False
    fitting: dict[str, Any] = field(default_factory=dict)  # the synthesizer's keywords

    @classmethod
    def of(cls, options: Mapping[str, Any], apart_from: Iterable[str] = ()) -> Job:
        given = {name: value for name, value in options.items() if value is not None}
        own: dict[str, Any] = {
            name: given.pop(name)
            for name in {each.name for each in fields(cls)} - {"fitting", *apart_from}
            if name in given
        }
        own |= {
            name: [own[name]] for name in ("reference_table", "empty_key", "condition") if type(own.get(name)) is str
        }
        for kind, words, names in KINDS:
            for name in (name for name in names.split() if name in own and not isinstance(own[name], kind)):
                raise TypeError(f"{option(name)} must be {words}, not {own[name]!r}.")
        own["reference_table"] = list(map(str, own.get("reference_table", ())))
        if unknown := given.keys() - {*SETTINGS, "epsilon", "delta", "max_rows_per_person"}:
            raise TypeError(f"There is no keyword {min(unknown)!r}.")
        return cls(**own, fitting=read_object(own.get("settings", {}), SETTINGS) | given)

    def __post_init__(self) -> None:
        self.fitting.update({"checkpoint_path": os.fspath(self.checkpoint)} if self.checkpoint else {})
        self.fitting.update(random_state=self.seed, verbose=not self.quiet)
        self.fitting.update({} if self.person is None else {"person": self.person})
        Options(**self.fitting)  # refuses bad ones
        if self.locale is not None and self.locale not in AVAILABLE_LOCALES:
            raise ValueError(f"{option('locale')} takes one of Faker's locales, such as de_DE, not {self.locale!r}.")
        as_count("rows", self.rows or 0)
        if self.rows is not None and self.scale is not None:
            raise ValueError(f"{option('rows')} and {option('scale')} both set the size. Give one of them.")
        if self.scale is not None and not 0 < self.scale < math.inf:
            raise ValueError(f"{option('scale')} must be a number above 0, not {self.scale!r}.")
        if self.public and not self.is_private:
            raise ValueError(f"{option('public')} belongs to a differentially private fit. Add {option('epsilon')}.")
        for name in self._given(("settings", "report") if self.is_private else ()):
            cause = f"comes from the real rows, outside the guarantee of {option('epsilon')}"
            raise ValueError(f"{option(name)} {cause}. Leave it out. For your own eyes, run `evaluate`.")
        for name in self._given(() if self.report else FOR_THE_REPORT):
            raise ValueError(f"{option(name)} is for the report. Add {option('report')}.")
        if self.report and self.condition:
            raise ValueError(f"A report compares with all real rows, and so cannot judge a {option('condition')}.")
        self.fitting.update({"public": read_object(self.public)} if self.public else {})
        if is_path(self.constraints):
            os.stat(self.constraints)

    def _given(self, names: Iterable[str]) -> list[str]:
        values = {name: (vars(self) | self.fitting).get(name) for name in names}
        return [name for name, each in values.items() if each is not None and each is not False and not _is_empty(each)]

    @property
    def is_private(self) -> bool:
        return "epsilon" in self.fitting

    def size(self, real_rows: int) -> int:
        return round((self.scale or 1) * real_rows) if self.rows is None else self.rows

    def writing(self, output: str | os.PathLike[str]) -> Writing:
        return Writing(os.fspath(output), self.format, self.output_table, self.replace, self.raw)

    def writing_if_any(self, output: str | os.PathLike[str] | None) -> Writing | None:
        for name in self._given(("format", "output_table", "replace", "raw") if output is None else ()):
            raise ValueError(f"{option(name)} is for writing, and there is no output.")
        return None if output is None else self.writing(output)

    def check(self, schema: Schema, inputs: list[Any], outputs: list[Any], copy: Writing | None = None) -> None:
        """No output is written over an input, or fails only after the fit."""
        is_related = len(schema.tables) > 1
        for name in self._given(FOR_ONE_TABLE if is_related else ()):
            causes = {
                "epsilon": f". For a guarantee for each person, join them, and give {option('person')}",
                "rows": f". Give {option('scale')}",
            }
            alone = f"To read one table alone, name its file or pass {option('table')}"
            raise ValueError(f"{option(name)} is for one table{causes.get(name, '')}. {alone}.")
        given = [*inputs, self.test, self.audit, self.metadata, self.settings, self.public, self.constraints]
        places = [place_to_read(os.fspath(each)) for each in given if is_path(each)]
        if copy and (place := copy.place(schema)).format != "folder" and place.file not in (None, STANDARD_OUTPUT):
            outputs = [place.file, *outputs]
            if place.is_database and self.output_table:  # it may get a table beside the one that is read
                places = [
                    each for each in places if not (each.is_database and is_same_file(each.address, place.address))
                ]
        folders = [Path(each.address) for each in places if os.path.isdir(each.address)]
        inside = [str(each) for folder in folders for each in folder.iterdir() if each.suffix != ".html"]
        checkpoint = self.fitting.get("checkpoint_path")
        checkpoint = None if is_related or os.path.isdir(checkpoint or "") else checkpoint  # families have a folder
        outputs = [*outputs, self.report, self.save_metadata, checkpoint]
        check_outputs([os.fspath(each) for each in outputs if each], [*(each.file for each in places), *inside])


def _is_empty(value: object) -> bool:
    return isinstance(value, list | tuple | dict) and not value
