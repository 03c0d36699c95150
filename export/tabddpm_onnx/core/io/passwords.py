"""A database URL's password stays out of every message."""

from __future__ import annotations

import re
from collections.abc import Iterable

# After the user's name, up to the last @; or as a parameter.
_IN_AUTHORITY = re.compile(r"://[^:/]*(:.+@)", re.DOTALL)
_IN_QUERY = re.compile(r"((?:password|passwd|pwd|secret|token)(?:=|%3D))[^&]+", re.IGNORECASE)


def without_passwords(text: str, arguments: Iterable[str]) -> str:
    """`text` with stars for the passwords of the URLs among `arguments`."""
    for url in (argument for argument in arguments if "://" in argument):
        stars = {found[1]: ":***@" for found in _IN_AUTHORITY.finditer(url)}
        stars |= {found[0]: f"{found[1]}***" for found in _IN_QUERY.finditer(url)}
        for secret, hidden in stars.items():
            text = text.replace(secret, hidden).replace(repr(secret)[1:-1], hidden)
    return text
