"""The commands that fit, sample and export. SDV and torch load only once a command runs."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from tabddpm_onnx.core.commands import check_outputs
from tabddpm_onnx.core.output import format_of, write_rows

from .evidence import reporter

ROWS_PER_CHUNK = 20_000
SETTINGS = (
    *("epochs", "batch_size", "recipe", "target_column", "max_fit_seconds", "min_count", "checkpoint_path"),
    *("layers", "learning_rate", "train_steps", "timesteps"),
)


def _fitted(frame: Any, metadata: Any, arguments: argparse.Namespace, save_to: str | None) -> Any:
    from .. import TabDDPMSynthesizer
    from ..adapter.versions import as_sdv_takes
    from .inputs import read_object

    options = read_object(arguments.settings, SETTINGS) if arguments.settings else {}
    options |= {name: getattr(arguments, name) for name in SETTINGS if getattr(arguments, name) is not None}
    synthesizer = TabDDPMSynthesizer(metadata, verbose=not arguments.quiet, random_state=arguments.seed, **options)
    try:
        synthesizer.fit(as_sdv_takes(frame, metadata))
    except KeyboardInterrupt:
        # A half-trained model must not pass for a finished one, so only the checkpoint is kept.
        if arguments.checkpoint_path and synthesizer.get_info()["is_fit"]:
            message = f"interrupted. Run the same command to resume from {arguments.checkpoint_path}."
        elif save_to and synthesizer.get_info()["is_fit"]:
            synthesizer.save(f"{save_to}.interrupted")
            message = f"interrupted. The partly trained synthesizer is in {save_to}.interrupted."
        else:
            message = "interrupted, and nothing was written. With --checkpoint FILE a fit can be resumed."
        raise KeyboardInterrupt(message) from None
    if save_to:
        synthesizer.save(save_to)
    return synthesizer


def _load(path: str) -> Any:
    from sdv.utils import load_synthesizer

    from .. import TabDDPMSynthesizer

    try:
        synthesizer = load_synthesizer(path)
    except OSError:
        raise
    except Exception as error:  # unpickling can fail in any way
        hint = " To sample an export, use `tabddpm-onnx sample`." if path.endswith(".onnx") else ""
        raise ValueError(f"Cannot load {path} as a saved synthesizer: {str(error).rstrip('.')}.{hint}") from error
    if not isinstance(synthesizer, TabDDPMSynthesizer):
        raise ValueError(f"{path} holds a {type(synthesizer).__name__}, not a TabDDPMSynthesizer.")
    return synthesizer


def _write(synthesizer: Any, rows: int, format: str, arguments: argparse.Namespace, keep: int = 0) -> list[Any]:
    """Returns the first chunks, enough to hold `keep` rows."""
    from ..adapter.access import check_enough_keys, sample_quietly

    check_enough_keys(synthesizer, rows)
    kept: list[Any] = []

    def chunk(size: int) -> Any:
        frame = sample_quietly(synthesizer, size)
        if len(frame) < size:
            raise ValueError("Too few rows met the constraints, so nothing was written.")
        if len(kept) * ROWS_PER_CHUNK < keep:
            kept.append(frame)
        return frame

    frames = (chunk(min(ROWS_PER_CHUNK, rows - first)) for first in range(0, max(rows, 1), ROWS_PER_CHUNK))
    write_rows(frames, rows, arguments.output, format, raw=arguments.raw, quiet=arguments.quiet)
    return kept


def synthesize(arguments: argparse.Namespace) -> None:
    """Learn a table and write synthetic rows, in one go."""
    import pandas as pd

    from .inputs import read_input

    format = format_of(arguments.output, arguments.format)
    if not arguments.report and (arguments.test or arguments.target):
        raise ValueError("--test and --target are for the report. Add --report FILE.")
    check_outputs(
        [arguments.output, arguments.save_metadata, arguments.checkpoint_path, arguments.report],
        [arguments.input, arguments.metadata, arguments.settings, arguments.test],
    )
    real, metadata = read_input(arguments.input, arguments)
    report_on = reporter(real, metadata, arguments) if arguments.report else None
    synthesizer = _fitted(real, metadata, arguments, None)
    rows = len(real) if arguments.rows is None else arguments.rows
    kept = _write(synthesizer, rows, format, arguments, keep=len(real) if report_on else 0)
    if report_on:
        report = report_on(pd.concat(kept))
        report.save_html(arguments.report)
        print(report.verdict, file=sys.stderr)


def fit(arguments: argparse.Namespace) -> None:
    """Learn a table and save the synthesizer, for `sample`, `export` or SDV's load_synthesizer."""
    from .inputs import read_input

    check_outputs(
        [arguments.output, arguments.save_metadata, arguments.checkpoint_path],
        [arguments.input, arguments.metadata, arguments.settings],
    )
    _fitted(*read_input(arguments.input, arguments), arguments, arguments.output)


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from a saved synthesizer.

    The file is a pickle, and loading one runs code: use only files that you trust.
    """
    format = format_of(arguments.output, arguments.format)
    check_outputs([arguments.output], [arguments.model])
    synthesizer = _load(arguments.model)
    from ..adapter.access import start_sampling

    start_sampling(synthesizer, arguments.seed)
    _write(synthesizer, arguments.rows, format, arguments)


def export(arguments: argparse.Namespace) -> None:
    """Turn a saved synthesizer into one .onnx file, which `tabddpm-onnx` samples without torch or SDV."""
    check_outputs([arguments.output], [arguments.model])
    synthesizer = _load(arguments.model)
    synthesizer.verbose = not arguments.quiet
    synthesizer.export_onnx(arguments.output, optimize=arguments.optimize)
