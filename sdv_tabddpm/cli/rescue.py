"""A fit is not lost to whatever goes wrong after it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tabddpm_onnx.core.commands import describe_error
from tabddpm_onnx.core.io.progress import say


def private_path(name: str) -> Path:
    """In a new folder that only this user can read: a model holds real categories."""
    return Path(tempfile.mkdtemp(prefix="sdv-tabddpm-"), name)


@contextmanager
def rescuing(way_on: Callable[[], str]) -> Iterator[None]:
    """If the block fails or is interrupted, `way_on` saves what it can, and the user is told what it says."""
    try:
        yield
    except BrokenPipeError:  # the reader has all that it wanted
        raise
    except Exception as error:
        raise RuntimeError(f"{describe_error(error).rstrip('.')}. {way_on()}") from error
    except BaseException:
        say(way_on())
        raise
