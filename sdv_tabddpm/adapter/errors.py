"""Our refusals, as the exceptions that SDV's users catch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sdv.errors import InvalidDataError, SynthesizerInputError

from ..table.guards import TableError


@contextmanager
def as_invalid_data() -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise InvalidDataError([str(error)]) from error


@contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SynthesizerInputError(str(error)) from None
