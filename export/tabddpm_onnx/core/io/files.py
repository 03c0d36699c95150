"""Files are written whole or not at all."""

from __future__ import annotations

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

STANDARD_OUTPUT = "-"


def is_same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    """Also through links, and on a disk that ignores letter case. Of files yet to be made, case is not trusted."""
    if os.path.exists(first) or os.path.exists(second):
        return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
    return os.path.realpath(first).casefold() == os.path.realpath(second).casefold()


@contextmanager
def _scratch_beside(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file in the folder of `path`, which is gone afterwards. Errors name `path`."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder is missing, or is a file.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not an ordinary file.")
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    # A name may be as long as the disk allows, so only its start is used.
    scratch = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        scratch.touch()
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(scratch)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing` would raise later."""
    with _scratch_beside(path):
        pass


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Fail now, not after a long fit; and never write over an input."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if path == STANDARD_OUTPUT:
            raise ValueError("Only rows can go to standard output. Name a file in place of -.")
        if any(is_same_file(path, other) for other in taken):
            raise ValueError(f"Cannot write {path}: this run also uses that file. Choose another name.")
        check_writable(path)
        taken.append(path)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    with _scratch_beside(path) as scratch:
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)


def write_json(content: object, path: str | os.PathLike[str]) -> None:
    """For people to read and edit. What JSON has no type for, such as a date, becomes text."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, default=str) + "\n", "utf-8")
