"""A row's way from the real tables to their copy. The commands are these functions, with flags for keywords.

    read → Dataset → detect → Schema → hold out → fit → draw → restore and mend → write → report

SDV and torch load last, so that bad input is refused at once.
"""

from __future__ import annotations

import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tabddpm_onnx.core.arguments import as_count, option
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.io.files import STANDARD_OUTPUT, check_outputs, is_same_file
from tabddpm_onnx.core.io.output import counted
from tabddpm_onnx.core.io.progress import say, stage

from .detect.datasets import Choices, describe, describe_alike
from .detect.declared import declare
from .evaluation import needing_the_extra
from .io.folders import METADATA
from .io.json_files import is_path, read_metadata, read_object
from .io.places import place_to_read
from .io.reading import Reading, Source, read
from .io.writing import Writing
from .model.options import Options
from .schema.dataset import Dataset, Schema

if TYPE_CHECKING:
    from .adapter.datasets import Fitted
    from .evaluation.related_report import RelatedReport
    from .evaluation.report import Report

File = str | os.PathLike[str]
SETTINGS = (
    *("epochs", "batch_size", "recipe", "target_column", "max_fit_seconds", "min_count", "checkpoint_path"),
    *("layers", "learning_rate", "train_steps", "timesteps", "find_rules"),
)
FOR_ONE_TABLE = {
    "epsilon": ": its guarantee covers a row, and here a person has many",
    "rows": ". The size of related tables is a `scale`",
    "output_table": ": related ones keep their names",
    **dict.fromkeys(("condition", "synthetic_table", "target_column", "audit", "sensitive"), ""),
}


class PoorVerdict(Exception):
    """With `fail_on_poor`: a part of the report's verdict is poor. The rows and the report are written."""


@dataclass(frozen=True)
class Input:
    """How the real tables are read and described."""

    reading: Reading
    choices: Choices
    quiet: bool

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Input:
        def take(names: Iterable[str]) -> dict[str, Any]:
            return {name: value for name in names if (value := options.pop(name, None)) is not None}

        reading, choices = take(("encoding", "sheet", "table")), take(each.name for each in fields(Choices))
        choices |= {
            name: [choices[name]] for name in ("reference_table", "empty_key") if isinstance(choices.get(name), str)
        }
        return cls(Reading(**reading), Choices(**choices), bool(options.pop("quiet", False)))

    def read(self, source: Source, *, is_strict: bool = False) -> tuple[Dataset, Schema | None]:
        """Also the user's metadata for it."""
        beside = Path(source, METADATA) if isinstance(source, str | os.PathLike) else None
        metadata = self.choices.metadata or (beside if beside and os.path.isfile(beside) else None)
        given = read_metadata(metadata) if metadata else None
        with stage("Reading", shown=not self.quiet):
            dataset = read(source, replace(self.reading, only=given.tables if given else None, is_strict=is_strict))
        if given and not dataset.is_related:  # whatever either calls the table
            [name] = given.tables
            dataset = dataset.renamed(name) if dataset.schema.lone_name else dataset
            given = given.alone(name, dataset.only_name)
        return dataset, given

    def described(self, source: Source) -> Dataset:
        dataset, given = self.read(source)
        self.describe(dataset, given)
        return dataset

    def one_table(self, source: Source) -> Dataset:
        if (dataset := self.described(source)).is_related:
            raise ValueError(f"{dataset.place} has several tables. Name one's file, or pass {option('table')}.")
        return dataset

    def describe(self, dataset: Dataset, given: Schema | None, wanted: Mapping[str, int] | None = None) -> None:
        with stage("Detecting", shown=not self.quiet):
            describe(dataset, self.choices, given, wanted)

    def alike(self, source: Source, real: Dataset, name: str | None = None) -> Dataset:
        """Other rows of the `real` tables. `name` is their sheet or table, if it is not the real one's."""
        reading = (
            replace(self.reading, sheet=name, table=name) if name else replace(self.reading, only_one_will_do=True)
        )
        with stage("Reading", shown=not self.quiet):
            other = read(source, replace(reading, only=real.tables))
        other = other if real.is_related else other.renamed(real.only_name)
        describe_alike(other, real, self.choices)
        return other

    def check_files(self, outputs: Iterable[Any], inputs: Iterable[Any]) -> None:
        """No output is written over an input, or fails only after the fit. Frames among them are passed over."""
        paths = [os.fspath(each) for each in (*inputs, self.choices.metadata) if is_path(each)]
        inside = [
            str(each)
            for path in paths
            if os.path.isdir(path)
            for each in Path(path).iterdir()
            if each.suffix != ".html"
        ]
        written = [os.fspath(each) for each in (*outputs, self.choices.save_metadata) if each]
        check_outputs(written, [*(place_to_read(path).file for path in paths), *inside])


@dataclass(frozen=True)
class _Fitting:
    settings: dict[str, Any]  # the synthesizer's keywords
    constraints: Any
    files: list[Any]

    @classmethod
    def taken_from(cls, options: dict[str, Any], quiet: bool) -> _Fitting:
        stored, public, constraints = (options.pop(name, None) for name in ("settings", "public", "constraints"))
        checkpoint, seed = options.pop("checkpoint", None), options.pop("seed", None)
        if unknown := options.keys() - {*SETTINGS, "epsilon", "delta"}:
            raise TypeError(f"There is no keyword {min(unknown)!r}.")
        chosen = options | {"checkpoint_path": checkpoint and os.fspath(checkpoint), "random_state": seed}
        settings = read_object(stored or {}, SETTINGS) | {
            name: each for name, each in chosen.items() if each is not None
        }
        is_private = Options(**settings).epsilon is not None  # which refuses bad ones
        if public and not is_private:
            raise ValueError(f"{option('public')} belongs to a differentially private fit. Add {option('epsilon')}.")
        if stored and is_private:
            found = f"`tune` finds {option('settings')} on the real rows"
            raise ValueError(f"{found}, outside the guarantee of {option('epsilon')}. Leave it out.")
        if is_path(constraints):
            os.stat(constraints)
        settings |= {"verbose": not quiet} | ({"public": read_object(public)} if public else {})
        return cls(settings, constraints, [stored, public, constraints])

    @property
    def is_private(self) -> bool:
        return "epsilon" in self.settings

    def describe(self, input: Input, real: Dataset, given: Schema | None, wanted: Mapping[str, int] | None) -> None:
        if self.is_private:
            declare(real, input.choices, given, self.settings.get("public"))
        else:
            input.describe(real, given, wanted)

    def outputs(self, real: Dataset) -> list[Any]:
        """The checkpoint of related tables is a folder."""
        return [] if real.is_related else [self.settings.get("checkpoint_path")]


def _refuse_for_related(schema: Schema, **given: Any) -> None:
    for name, cause in FOR_ONE_TABLE.items() if len(schema.tables) > 1 else ():
        if (value := given.get(name)) is not False and value not in (None, [], (), {}):
            alone = f"To read one alone, name its file or pass {option('table')}"
            raise ValueError(f"{option(name)} is for one table{cause.replace('`scale`', option('scale'))}. {alone}.")


def _check_size(rows: int | None, scale: float | None) -> None:
    if rows is not None and (as_count("rows", rows), scale)[1] is not None:
        raise ValueError(f"{option('rows')} and {option('scale')} both set the size. Give one of them.")
    if scale is not None and not 0 < scale < math.inf:
        raise ValueError(f"{option('scale')} must be a number above 0, not {scale!r}.")


def _file_of(writing: Writing | None, schema: Schema, inputs: Iterable[Any] = ()) -> str | None:
    """A database may get another table beside the one that is read. `Writing.check` compares the tables."""
    place = writing and writing.place(schema)
    if not writing or not place or not place.file or place.format == "folder" or place.address == STANDARD_OUTPUT:
        return None
    databases = [each.file for each in map(place_to_read, map(os.fspath, filter(is_path, inputs))) if each.is_database]
    is_beside = (
        place.is_database
        and writing.output_table
        and any(each and is_same_file(each, place.file) for each in databases)
    )
    return None if is_beside else place.file


def _drawn(
    synthesizer: Fitted, schema: Schema, rows: int, scale: float, condition: Any, quiet: bool
) -> Iterator[Tables]:
    from .adapter.datasets import draw_rows, draw_tables

    if len(schema.tables) > 1:
        yield draw_tables(synthesizer, scale)
        return
    for frame in counted(draw_rows(synthesizer, rows, condition), rows, quiet=quiet):
        yield dict.fromkeys(schema.tables, frame)


def _joined(chunks: Sequence[Tables]) -> dict[str, pd.DataFrame]:
    return {name: pd.concat([chunk[name] for chunk in chunks], ignore_index=True) for name in chunks[0]}


def _keeping(chunks: Iterable[Tables], kept: list[Tables], rows: float) -> Iterator[Tables]:
    """The first chunks, enough to hold so many rows, also go into `kept`."""
    for chunk in chunks:
        kept += [chunk] if rows > 0 else []
        rows -= max(map(len, chunk.values()))
        yield chunk


def synthesize(
    source: Source,
    output: File | None = None,
    *,
    rows: int | None = None,
    scale: float | None = None,
    condition: Mapping[Hashable, Any] | Sequence[str] = (),
    format: str | None = None,
    output_table: str | None = None,
    replace: bool = False,
    raw: bool = False,
    report: File | None = None,
    test: Source | None = None,
    target: Any = None,
    audit: bool = False,
    sensitive: Sequence[str] | None = None,
    fail_on_poor: bool = False,
    **options: Any,
) -> pd.DataFrame | dict[str, pd.DataFrame] | None:
    """Learn real tables and make a synthetic copy, as `sdv-tabddpm synthesize` does. Keywords have the flags' names.

    Args:
        source: A frame, a dict of frames, a file, a folder, or a database's file or URL.
        output: A file, a folder or a database to write to. Without one the copy is returned: a frame for a frame, a
            file or a chosen `table`, and else a dict of frames.
        rows, scale: The size of one table, or of any as a multiple of the real size, which is the default.
        condition: For columns of one table, a value, None, a `pd.Interval` or a set. Or texts, such as "age=30..40".
        format, output_table, replace, raw: How `output` is written.
        report: A page that grades the copy. Without `test`, a fifth of the real rows are held out for it.
        test, target, audit, sensitive, fail_on_poor: For the report. A poor verdict then raises `PoorVerdict`.
        options: Those of `fit`.
    """
    input = Input.taken_from(options)
    fitting, writing = _Fitting.taken_from(options, input.quiet), None
    _check_size(rows, scale)
    _check_report(
        report,
        condition,
        fitting,
        test=test,
        target=target,
        audit=audit,
        sensitive=sensitive,
        fail_on_poor=fail_on_poor,
    )

    real, given = input.read(source, is_strict=fitting.is_private)
    _refuse_for_related(
        real.schema,
        **fitting.settings,
        rows=rows,
        condition=condition,
        output_table=output_table,
        audit=audit,
        sensitive=sensitive,
    )
    if output is not None:
        writing = Writing(os.fspath(output), format, output_table, replace, raw)
    outputs = [_file_of(writing, real.schema, [source, test]), report, *fitting.outputs(real)]
    input.check_files(outputs, [source, test, *fitting.files])

    sizes = {name: round((scale or 1) * len(each)) if rows is None else rows for name, each in real.tables.items()}
    fitting.describe(input, real, given, {name: size + real.is_related for name, size in sizes.items()})
    held_out = None if test is None else input.alike(test, real)
    size = 0 if fitting.is_private and rows is None else max(sizes.values())  # a private one's is yet to be paid for
    if writing:
        writing.check(real.schema, size, real, *filter(None, [held_out]))

    fitted_on: Tables = real.tables
    if report:
        with stage("Preparing the report", shown=not input.quiet), needing_the_extra():
            from .evaluation.coding import MIN_ROWS
            from .evaluation.reporter import Reporter, split_for_report

            if size < MIN_ROWS:
                raise ValueError(f"A report needs at least {MIN_ROWS} synthetic rows, not {size}.")
            fitted_on, unseen = (real.tables, held_out.tables) if held_out else split_for_report(real)
            reporter = Reporter(real.with_tables(fitted_on), unseen, target, sensitive, attacks=audit)

    from .adapter.datasets import Training, checked_condition, noisy_count

    training, kept = Training(real, fitted_on, fitting.settings, fitting.constraints), list[Tables]()
    condition = checked_condition(training.synthesizer, condition)
    if fitting.is_private and rows is None:
        size = round((scale or 1) * noisy_count(training.synthesizer))
    with training.finished() as synthesizer:
        chunks = _drawn(synthesizer, real.schema, size, scale or 1, condition, input.quiet)
        if writing:
            writing.write(real.schema, _keeping(chunks, kept, max(map(len, fitted_on.values())) if report else 0))
        else:
            kept = list(chunks)
        if report:
            with stage("Evaluating", shown=not input.quiet):
                (judged := reporter.judge(_joined(kept), synthesizer if audit else None)).save_html(report)
            say(judged.verdict)
    if fail_on_poor and judged.is_poor:
        raise PoorVerdict(judged.verdict)
    return None if writing else _joined(kept)[real.only_name] if real.schema.lone_name else _joined(kept)


def _check_report(report: File | None, condition: Any, fitting: _Fitting, **given: Any) -> None:
    for name in (name for name, value in given.items() if not report and value is not None and value is not False):
        raise ValueError(f"{option(name)} is for the report. Add {option('report')}.")
    if report and condition:
        raise ValueError(
            f"A report compares with all real rows, so it cannot judge rows made with {option('condition')}."
        )
    if report and fitting.is_private:
        outside = f"outside the guarantee of {option('epsilon')}"
        raise ValueError(f"A report shows the real rows, {outside}. For your own eyes, run `evaluate`.")


def fit(source: Source, output: File | None = None, **options: Any) -> Fitted:
    """Learn real tables, as `sdv-tabddpm fit` does. Keywords have the flags' names.

    The result is a `TabDDPMSynthesizer`, or for several tables a `TabDDPMMultiTableSynthesizer`. Its rows keep the
    tables' keys, also after `save` and `export_onnx`.

    Args:
        source: A frame, a dict of frames, a file, a folder, or a database's file or URL.
        output: A file to save the synthesizer in.
        options: For reading, `sheet`, `table`, `encoding`, `decimal` and `day_first`. For columns, `type`, which maps
            them to sdtypes, `metadata` and `save_metadata`. For related tables, the lists `reference_table` and
            `empty_key`, and `drop_orphans`. For the fit, `seed`, `checkpoint`, `constraints`, `settings`, and
            `TabDDPMSynthesizer`'s keywords that have a flag. `quiet` hides progress bars. In place of a JSON file,
            `metadata`, `constraints`, `settings` and `public` take the object itself.
    """
    input = Input.taken_from(options)
    fitting = _Fitting.taken_from(options, input.quiet)
    real, given = input.read(source, is_strict=fitting.is_private)
    _refuse_for_related(real.schema, **fitting.settings)
    input.check_files([output, *fitting.outputs(real)], [source, *fitting.files])
    fitting.describe(input, real, given, None)

    from .adapter.datasets import Training

    training = Training(real, real.tables, fitting.settings, fitting.constraints)
    with training.finished(f"{output}.interrupted" if output else None) as synthesizer:
        if output:
            synthesizer.save(output)
    return synthesizer


def load(path: str, *, quiet: bool) -> Fitted:
    os.stat(path)
    with stage("Loading", shown=not quiet):
        from .adapter import datasets

        return datasets.load(path)


def sample(
    model: str,
    *,
    rows: int | None,
    scale: float | None,
    seed: int | None,
    condition: Sequence[str],
    quiet: bool,
    **options: Any,
) -> None:
    """From a saved synthesizer. `options` are `Writing`'s."""
    _check_size(rows, scale)
    synthesizer, writing = load(model, quiet=quiet), Writing(**options)

    from .adapter.datasets import checked_condition, reseed, schema_of

    schema = schema_of(synthesizer)
    _refuse_for_related(schema, rows=rows, condition=condition, output_table=writing.output_table)
    if rows is None and len(schema.tables) == 1:
        raise ValueError(f"{model} is of one table. Give {option('rows')}.")
    check_outputs([_file_of(writing, schema)], [model])
    writing.check(schema, rows or 0)
    if seed is not None:
        reseed(synthesizer, seed)
    checked = checked_condition(synthesizer, condition)
    writing.write(schema, _drawn(synthesizer, schema, rows or 0, scale or 1, checked, quiet))


def evaluate(
    real: Source,
    synthetic: Source,
    output: File,
    *,
    synthetic_table: str | None,
    json: File | None,
    test: Source | None,
    target: Any,
    audit: str | None,
    sensitive: Sequence[str] | None,
    **options: Any,
) -> Report | RelatedReport:
    """Any synthesizer's rows. `audit` is a saved synthesizer to attack."""
    input = Input.taken_from(options)
    input.check_files([output, json], [real, synthetic, test, audit])
    seen = input.described(real)
    _refuse_for_related(seen.schema, synthetic_table=synthetic_table, audit=audit, sensitive=sensitive)
    fake, unseen = (
        input.alike(synthetic, seen, synthetic_table),
        None if test is None else input.alike(test, seen).tables,
    )
    with stage("Evaluating", shown=not input.quiet):
        with needing_the_extra():
            from .evaluation.reporter import Reporter
        reporter = Reporter(seen, unseen, target, sensitive, attacks=bool(audit))
        judged = reporter.judge(fake.tables, audit and load(audit, quiet=True))
        judged.save_html(output)
        if json:
            judged.save_json(json)
    return judged
