"""A report's files: its figures as JSON, and one HTML page, which needs no network and runs no script."""

from __future__ import annotations

import json
import os
from typing import Any

import jinja2

from tabddpm_onnx.core.io.files import replacing

FORMAT_VERSION = 1  # of the JSON
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def save_page(page: str, path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


def save_figures(figures: dict[str, Any], path: str | os.PathLike[str]) -> None:
    save_page(json.dumps(figures, indent=2, allow_nan=False) + "\n", path)
