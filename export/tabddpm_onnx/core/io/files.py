"""Files are written whole or not at all."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

STANDARD_OUTPUT = "-"
TERMINATIONS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def is_same_file(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> bool:
    """Also through links, and on a disk that ignores letter case. Of files yet to be made, case is not trusted."""
    if os.path.exists(first) or os.path.exists(second):
        return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
    return os.path.realpath(first).casefold() == os.path.realpath(second).casefold()


@contextmanager
def _unwinding() -> Iterator[None]:
    """A signal that would end the process on the spot lets the block clean up first."""
    with ExitStack() as stack:

        def unwind(number: int, _: object) -> None:
            last.callback(signal.raise_signal, number)
            sys.exit(128 + number)

        last = stack.enter_context(ExitStack())
        for number in TERMINATIONS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, unwind))
        yield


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
        with _unwinding(), ExitStack() as stack:
            stack.callback(scratch.unlink, missing_ok=True)
            scratch.touch()
            yield scratch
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


def _move_together(targets: dict[Path, Path]) -> None:
    """No disk renames several files at once, so the old ones are set aside until all the new ones are in place."""
    old = {target: scratch.with_suffix(".old") for scratch, target in targets.items() if target.exists()}
    with ExitStack() as afterwards:
        try:
            for scratch, target in targets.items():
                if target in old:
                    target.replace(old[target])
                scratch.replace(target)
        except BaseException:
            for target in targets.values():
                with suppress(FileNotFoundError):
                    old[target].replace(target) if target in old else target.unlink()
            raise
        for each in old.values():
            afterwards.callback(each.unlink)


@contextmanager
def replacing_all(paths: Sequence[str | os.PathLike[str]]) -> Iterator[list[Path]]:
    """Yield scratch paths that take the places of `paths` if the block succeeds: all of them, or none."""
    with ExitStack() as stack:
        targets = {stack.enter_context(_scratch_beside(path)): Path(path).resolve() for path in paths}
        for scratch, target in targets.items():
            if target.exists():
                shutil.copymode(target, scratch)
        yield list(targets)
        for scratch in targets:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        _move_together(targets) if len(targets) > 1 else os.replace(*targets.popitem())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    with replacing_all([path]) as [scratch]:
        yield scratch


@contextmanager
def making_folder(folder: str | os.PathLike[str]) -> Iterator[None]:
    """A new one is gone again if the block leaves it empty."""
    is_new = not os.path.lexists(folder)
    with _unwinding():
        try:
            Path(folder).mkdir(exist_ok=True)
            yield
        finally:
            if is_new:
                with suppress(OSError):
                    os.rmdir(folder)


def write_json(content: object, path: str | os.PathLike[str]) -> None:
    """For people to read and edit. What JSON has no type for, such as a date, becomes text."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, default=str) + "\n", "utf-8")
