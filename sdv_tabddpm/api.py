"""A row's way from the real tables to their copy. The commands are these functions, with flags for keywords.

    read → Dataset → detect → Schema → hold out → fit → draw → restore and mend → write → report

SDV and torch load last, so that bad input is refused at once.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.io.progress import say, stage

from .detect.datasets import Choices, describe, describe_alike
from .detect.declared import declare
from .evaluation import needing_the_extra
from .io.folders import METADATA
from .io.json_files import read_metadata
from .io.reading import Reading, Source, index_columns, read
from .job import FOR_THE_REPORT, Job
from .schema.dataset import Dataset, Schema

if TYPE_CHECKING:
    from .adapter.datasets import Fitted

File = str | os.PathLike[str]


class PoorVerdict(Exception):
    """With `fail_on_poor`: a part of the report's verdict is poor. The rows and the report are written."""


def synthesize(source: Source, output: File | None = None, **options: Any) -> Any:
    """Learn real tables and make a synthetic copy, as `sdv-tabddpm synthesize` does. Keywords have the flags' names.

    Args:
        source: A frame, a dict of frames, a file, a folder, or a database's file or URL.
        output: A file, a folder or a database to write to. Without one the copy is returned: a frame for a frame, a
            file or a chosen `table`, and else a dict of frames.
        options: Those of `fit`, and these. For the size, `rows` of one table, or a `scale`. `condition` maps columns
            to a value, None, a `pd.Interval` or a set. For `output`, `format`, `output_table`, `replace` and `raw`.
            `report` is a page that grades the copy, with `test`, `target`, `audit`, `sensitive` and `fail_on_poor`.
    """
    job = Job.of(options)
    copy = job.writing_if_any(output)
    real, given = read_real(source, job)
    job.check(real.schema, [source], [], copy)

    sizes = {name: job.size(len(rows)) for name, rows in real.tables.items()}
    describe_real(real, given, job, {name: size + real.is_related for name, size in sizes.items()})
    size = (job.rows or 0) if job.is_private else max(sizes.values())  # a private table's own is a secret
    held_out = None if job.test is None else read_alike(job.test, real, job)
    if copy:
        copy.check(real.schema, size, real, *filter(None, [held_out]))

    fitted_on: Tables = real.tables
    if job.report:
        with stage("Preparing the report", shown=not job.quiet), needing_the_extra():
            from .evaluation.reporter import Reporter, split_for_report

            fitted_on, unseen = split_for_report(real, held_out, size)
            reporter = Reporter(
                real.with_tables(fitted_on), unseen, job.target, job.sensitive, attacks=job.audit, person=job.person
            )

    from .adapter.datasets import Training, checked_condition, draw, noisy_count

    training, kept = Training(real, fitted_on, job.fitting, job.constraints), list[Tables]()
    condition = checked_condition(training.synthesizer, job.condition)
    size = job.size(noisy_count(training.synthesizer)) if job.is_private else size
    with training.finished() as synthesizer:
        chunks = draw(synthesizer, size, job.scale or 1, condition)
        if copy:
            copy.write(real.schema, _keeping(chunks, kept, max(map(len, fitted_on.values())) if job.report else 0))
        else:
            kept = list(chunks)
        if job.report:
            with stage("Evaluating", shown=not job.quiet):
                (report := reporter.judge(_joined(kept), synthesizer if job.audit else None)).save_html(job.report)
            say(report.verdict)
    if job.fail_on_poor and report.is_poor:
        raise PoorVerdict(report.verdict)
    return None if copy else _shaped_like(source, real, _joined(kept))


def fit(source: Source, output: File | None = None, **options: Any) -> Fitted:
    """Learn real tables, as `sdv-tabddpm fit` does. Keywords have the flags' names.

    The result is a `TabDDPMSynthesizer`, or for several tables a `TabDDPMMultiTableSynthesizer`. Its rows keep the
    tables' keys, also after `save` and `export_onnx`.

    Args:
        source: A frame, a dict of frames, a file, a folder, or a database's file or URL.
        output: A file to save the synthesizer in.
        options: For reading, `sheet`, `table`, `encoding`, `decimal` and `day_first`. For columns, `type`, which maps
            them to sdtypes, `metadata`, `save_metadata`, `person` and `locale`. For related tables, the lists
            `reference_table` and `empty_key`, and `drop_orphans`. For the fit, `seed`, `checkpoint`, `constraints`,
            `settings`, and `TabDDPMSynthesizer`'s keywords that have a flag. `quiet` hides progress bars. In place of
            a JSON file, `metadata`, `constraints`, `settings` and `public` take the object itself.
    """
    job = Job.of(options, ("rows", "scale", "condition", "report", *FOR_THE_REPORT))
    real, given = read_real(source, job)
    job.check(real.schema, [source], [output])
    describe_real(real, given, job)

    from .adapter.datasets import Training

    training = Training(real, real.tables, job.fitting, job.constraints)
    with training.finished(f"{output}.interrupted" if output else None) as synthesizer:
        if output:
            synthesizer.save(output)
    return synthesizer


def sample(model: str, output: File, job: Job) -> None:
    """From a saved synthesizer."""
    synthesizer, copy = load(model, quiet=job.quiet), job.writing(output)

    from .adapter.datasets import checked_condition, draw, reseed, schema_of

    job.check(schema := schema_of(synthesizer), [model], [], copy)
    if job.rows is None and len(schema.tables) == 1:
        raise ValueError(f"{model} is of one table. Give {option('rows')}.")
    copy.check(schema, job.rows or 0)
    if job.seed is not None:
        reseed(synthesizer, job.seed)
    copy.write(schema, draw(synthesizer, job.rows or 0, job.scale or 1, checked_condition(synthesizer, job.condition)))


def load(path: str, *, quiet: bool) -> Fitted:
    os.stat(path)
    with stage("Loading", shown=not quiet):
        from .adapter import datasets

        synthesizer = datasets.load(path)
    synthesizer.verbose = not quiet
    return synthesizer


def read_real(source: Source, job: Job) -> tuple[Dataset, Schema | None]:
    """Also the user's metadata for it."""
    beside = Path(source, METADATA) if isinstance(source, str | os.PathLike) else None
    metadata = job.metadata or (beside if beside and os.path.isfile(beside) else None)
    given = read_metadata(metadata) if metadata else None
    reading = Reading(job.encoding, job.sheet, job.table, given.tables if given else None, is_strict=job.is_private)
    with stage("Reading", shown=not job.quiet):
        real = read(source, reading)
    if given and not real.is_related:  # whatever either calls the table
        [name] = given.tables
        real = real.renamed(name) if real.schema.lone_name else real
        given = given.alone(name, real.only_name)
    return real, given


def describe_real(real: Dataset, given: Schema | None, job: Job, wanted: dict[str, int] | None = None) -> None:
    if job.is_private:
        declare(real, job, given, job.fitting.get("public"))
    real.schema.locale = job.locale
    if job.is_private:
        return
    choices = Choices(**{each.name: getattr(job, each.name) for each in fields(Choices)})
    if os.path.isfile(checkpoint := job.fitting.get("checkpoint_path") or ""):
        from .storage.checkpoint import is_of_unhidden_rows

        choices = replace(choices, person=False) if is_of_unhidden_rows(checkpoint) else choices  # as its fit began
    with stage("Detecting", shown=not job.quiet):
        describe(real, choices, given, wanted)


def read_alike(source: Source, real: Dataset, job: Job, name: str | None = None) -> Dataset:
    """Other rows of the `real` tables. `name` is their sheet or table, if it is not the real one's."""
    reading = Reading(job.encoding, name or job.sheet, name or job.table, real.tables, only_one_will_do=not name)
    with stage("Reading", shown=not job.quiet):
        other = read(source, reading)
    describe_alike(other := other if real.is_related else other.renamed(real.only_name), real, job)
    return other


def _joined(chunks: Sequence[Tables]) -> dict[str, pd.DataFrame]:
    return {name: pd.concat([chunk[name] for chunk in chunks], ignore_index=True) for name in chunks[0]}


def _shaped_like(source: Source, real: Dataset, tables: Tables) -> pd.DataFrame | Tables:
    def indexed(rows: pd.DataFrame, given: Source) -> pd.DataFrame:
        return rows.set_index(names) if (names := index_columns(given)) else rows

    if isinstance(source, Mapping):
        return {key: indexed(tables[str(key)], frame) for key, frame in source.items() if str(key) in tables}
    return indexed(tables[real.only_name], source) if real.schema.lone_name else tables


def _keeping(chunks: Iterable[Tables], kept: list[Tables], rows: int) -> Iterator[Tables]:
    """The first chunks, enough to hold so many rows, also go into `kept`."""
    for chunk in chunks:
        kept += [chunk] if rows > 0 else []
        rows -= max(map(len, chunk.values()))
        yield chunk
