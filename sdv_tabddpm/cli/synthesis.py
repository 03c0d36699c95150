"""The commands that fit, sample and export. SDV and torch load only once a command runs."""

from __future__ import annotations

import argparse
from typing import Any

from tabddpm_onnx._commands import check_outputs
from tabddpm_onnx._output import format_of, write_rows

ROWS_PER_CHUNK = 20_000


def _fitted(arguments: argparse.Namespace, save_to: str | None) -> tuple[Any, int]:
    from .. import TabDDPMSynthesizer
    from .._sdv_versions import as_sdv_takes
    from .inputs import read_input

    frame, metadata = read_input(arguments.input, arguments)
    names = ("epochs", "batch_size", "recipe", "target_column", "max_fit_seconds", "min_count", "checkpoint_path")
    names += ("layers", "learning_rate", "train_steps", "timesteps")  # type: ignore[assignment]
    options = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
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
    return synthesizer, len(frame)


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


def _write(synthesizer: Any, rows: int, format: str, arguments: argparse.Namespace) -> None:
    def chunk(size: int) -> Any:
        frame = synthesizer._sample_with_progress_bar(size, show_progress_bar=False)
        if len(frame) < size:
            raise ValueError("Too few rows met the constraints, so nothing was written.")
        return frame

    frames = (chunk(min(ROWS_PER_CHUNK, rows - first)) for first in range(0, max(rows, 1), ROWS_PER_CHUNK))
    write_rows(frames, rows, arguments.output, format, raw=arguments.raw, quiet=arguments.quiet)


def synthesize(arguments: argparse.Namespace) -> None:
    """Learn a table and write synthetic rows, in one go."""
    format = format_of(arguments.output, arguments.format)
    check_outputs(
        [arguments.output, arguments.save_metadata, arguments.checkpoint_path], [arguments.input, arguments.metadata]
    )
    synthesizer, real_rows = _fitted(arguments, None)
    _write(synthesizer, real_rows if arguments.rows is None else arguments.rows, format, arguments)


def fit(arguments: argparse.Namespace) -> None:
    """Learn a table and save the synthesizer, for `sample`, `export` or SDV's load_synthesizer."""
    check_outputs(
        [arguments.output, arguments.save_metadata, arguments.checkpoint_path], [arguments.input, arguments.metadata]
    )
    _fitted(arguments, arguments.output)


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from a saved synthesizer.

    The file is a pickle, and loading one runs code: use only files that you trust.
    """
    format = format_of(arguments.output, arguments.format)
    check_outputs([arguments.output], [arguments.model])
    synthesizer = _load(arguments.model)
    synthesizer._validate_fit_before_sample()
    if arguments.seed is not None and synthesizer._model:
        synthesizer._set_random_state(arguments.seed)
    _write(synthesizer, arguments.rows, format, arguments)


def export(arguments: argparse.Namespace) -> None:
    """Turn a saved synthesizer into one .onnx file, which `tabddpm-onnx` samples without torch or SDV."""
    check_outputs([arguments.output], [arguments.model])
    synthesizer = _load(arguments.model)
    synthesizer.verbose = not arguments.quiet
    synthesizer.export_onnx(arguments.output, optimize=arguments.optimize)
