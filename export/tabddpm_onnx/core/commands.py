"""What the commands of both packages share: arguments for output, and one-line errors."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .arguments import SPELLING
from .io.passwords import without_passwords
from .io.progress import describe_error, say

Command = Callable[[argparse.Namespace], int | None]  # may return an exit status


def count(text: str) -> int:
    if not text.replace("_", "").isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number such as 1000, not {text!r}")
    return int(text)


def add_command(commands: Any, run: Command, example: str) -> argparse.ArgumentParser:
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


def add_output_arguments(
    parser: argparse.ArgumentParser,
    formats: Sequence[str] = ("csv", "tsv", "parquet"),
    places: str = "a .csv, .tsv or .parquet file",
) -> None:
    parser.add_argument("-o", "--output", required=True, help=f"{places}, or - for standard output")
    parser.add_argument("--format", choices=formats, help="if the output's name does not say")
    parser.add_argument(
        "--raw", action="store_true", help="leave CSV cells that look like spreadsheet formulas as they are"
    )


def add_condition_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="fix a column: to a value, a range (30..40, 30..), one of several ('a|b', or the flag again), "
        "or with no value to null",
    )


def as_flag(name: str, value: Any) -> str:
    """What a command's user types for a keyword."""
    flag = "--" + name.replace("_", "-")
    if value is False:
        return "--month-first" if name == "day_first" else f"--no{flag[1:]}"
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    if value is None or value is True:
        return flag
    return " ".join(f"{flag} {shlex.quote(str(each))}" for each in (value if isinstance(value, list) else [value]))


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    said: set[str] = set()

    def say_once(text: str) -> None:
        line = " ".join(without_passwords(text, argv).split())
        if line not in said:
            said.add(line)
            say(line)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows a pipe is cp1252, which lacks most letters
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaint:
            arguments = parser.parse_args(argv)
    finally:
        sys.stderr.write(without_passwords(complaint.getvalue(), argv))
    # As an exception, so that a half-written file is removed.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    spelling = SPELLING.set(as_flag)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say_once(f"warning: {message}")
            return arguments.run(arguments) or 0
    except KeyboardInterrupt as interruption:
        say_once(f"{parser.prog}: {str(interruption) or 'interrupted'}")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader, `head` say, has enough. Python would otherwise complain while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        say_once(f"{parser.prog}: error: {describe_error(error)}")
        return 1
    finally:
        SPELLING.reset(spelling)
        signal.signal(signal.SIGTERM, previous)
