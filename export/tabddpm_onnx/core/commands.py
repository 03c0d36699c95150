"""What the commands of both packages share: arguments for output, and one-line errors."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .output import STANDARD_OUTPUT


def count(text: str) -> int:
    if not text.replace("_", "").isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number such as 1000, not {text!r}")
    return int(text)


def add_command(commands: Any, run: Callable[[argparse.Namespace], None], example: str) -> argparse.ArgumentParser:
    """A subcommand named after its function, and explained by the function's docstring."""
    summary = run.__doc__ or ""
    parser: argparse.ArgumentParser = commands.add_parser(
        run.__name__,
        help=summary.splitlines()[0],
        description=summary.replace("\n    ", "\n"),
        epilog=f"example:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bars")
    parser.set_defaults(run=run)
    return parser


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, help="a .csv, .tsv or .parquet file, or - for standard output")
    parser.add_argument("--format", choices=("csv", "tsv", "parquet"), help="if the output's name does not say")
    parser.add_argument(
        "--raw", action="store_true", help="leave CSV cells that look like spreadsheet formulas as they are"
    )


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Fail now, not after a long fit; and never write over an input."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in outputs:
        if not path or path == STANDARD_OUTPUT:
            continue
        target = Path(path).resolve()
        if target in taken:
            raise ValueError(f"Cannot write {path}: this command also uses that file. Choose another name.")
        if target.is_dir() or not os.access(target.parent, os.W_OK):
            raise ValueError(f"Cannot write {path}: it is a folder, or its folder is missing or read-only.")
        taken.add(target)


def _one_line(error: BaseException) -> str:
    if str(error).startswith("Error: Sampling terminated") and error.__cause__:
        error = error.__cause__  # SDV's rewording hides the cause
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    return " ".join(text.split()) or type(error).__name__


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    arguments = parser.parse_args(argv)
    # As an exception, so that a half-written file is removed.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {_one_line(message)}", file=sys.stderr)
            arguments.run(arguments)
    except KeyboardInterrupt as interruption:
        print(f"{parser.prog}: {str(interruption) or 'interrupted'}", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader, `head` say, has enough. Python would otherwise complain while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        print(f"{parser.prog}: error: {_one_line(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
