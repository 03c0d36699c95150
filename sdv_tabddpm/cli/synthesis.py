"""The commands that fit, sample and export."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from tabddpm_onnx.core.io.files import check_outputs

POOR_VERDICT = 3  # the exit status: 1 is an error, and 2 a bad argument


def _types(texts: Iterable[str]) -> dict[str, str]:
    chosen = {}
    for text in texts:
        # A name may hold "=", and so may a format, but an sdtype may not.
        end = min((place for each in ("=datetime:", "=id:") if (place := text.find(each)) > 0), default=text.rfind("="))
        if end < 1 or not text[end + 1 :]:
            raise ValueError(f"--type takes COLUMN=SDTYPE, such as zip=categorical, not {text!r}.")
        chosen[text[:end]] = text[end + 1 :]
    return chosen


def keywords(arguments: argparse.Namespace, *left_out: str) -> dict[str, Any]:
    given = {name: value for name, value in vars(arguments).items() if name not in ("run", *left_out)}
    return given | ({"type": _types(given["type"])} if "type" in given else {})


def synthesize(arguments: argparse.Namespace) -> int:
    """Learn a table or a whole database, and write synthetic rows, in one go."""
    from .. import api

    try:
        api.synthesize(arguments.input, **keywords(arguments, "input"))
    except api.PoorVerdict:
        return POOR_VERDICT
    return 0


def fit(arguments: argparse.Namespace) -> None:
    """Learn a table or a whole database, and save the synthesizer, for `sample`, `export` or SDV's load_synthesizer."""
    from .. import api

    api.fit(arguments.input, **keywords(arguments, "input"))


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from a saved synthesizer.

    The file is a pickle, and loading one runs code: use only files that you trust.
    """
    from .. import api
    from ..job import Job

    api.sample(arguments.model, arguments.output, Job.of(keywords(arguments, "model", "output")))


def export(arguments: argparse.Namespace) -> None:
    """Turn a saved synthesizer into one .onnx file, which `tabddpm-onnx` samples without torch or SDV."""
    from .. import api

    check_outputs([arguments.output], [arguments.model])
    api.load(arguments.model, quiet=arguments.quiet).export_onnx(arguments.output, optimize=arguments.optimize)
