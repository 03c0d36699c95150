"""A benchmark's cells as a Markdown table, a CSV file and a plot."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tabddpm_onnx.core.io.files import replacing

COLUMNS = {
    "detection": ("Detection", ".3f"),
    "shape": ("Shape", ".2f"),
    "trend": ("Trend", ".2f"),
    "utility": ("Utility", ".3f"),
    "real_utility": ("Real", ".3f"),
    "copying": ("Copying", ".2f"),
    "clones": ("Clones", ".1f"),
    "closest_record": ("Distance", ".3f"),
    "fit_seconds": ("Fit, s", ",.0f"),
    "rows_per_second": ("Rows/s", ",.0f"),
}
PANELS_ACROSS = 4
MARKERS = "osD^vP*X<>hp"


def write_markdown(cells: pd.DataFrame, path: Path) -> None:
    lines = [["Table", "Method", *(title for title, _ in COLUMNS.values())], ["---", "---", *["--:"] * len(COLUMNS)]]
    for cell in cells.to_dict("records"):
        name = re.sub(r"([^\w .-]|_)", r"\\\1", " ".join(cell["table"].split()))
        figures = ["" if pd.isna(cell[key]) else format(cell[key], form) for key, (_, form) in COLUMNS.items()]
        lines.append([name, cell["method"], *figures])
    with replacing(path) as scratch:
        scratch.write_text("".join(f"| {' | '.join(line)} |\n" for line in lines), "utf-8")


def write_csv(cells: Iterable[dict[str, Any]], path: Path) -> None:
    grid = pd.json_normalize(list(cells)).drop(columns=["job.format_version", "job.rows"])
    with replacing(path) as scratch:
        grid.to_csv(scratch, index=False, float_format="%.6g")


def write_plot(cells: pd.DataFrame, path: Path) -> None:
    tables, methods = cells.groupby("table", sort=False), list(cells["method"].unique())
    across, down = min(PANELS_ACROSS, len(tables)), math.ceil(len(tables) / PANELS_ACROSS)
    figure = Figure((2 + 2.6 * across, 0.6 + 2.4 * down), layout="constrained")
    marks = {}
    for position, (name, rows) in enumerate(tables, start=1):
        panel = figure.add_subplot(
            down, across, position, xscale="log", ylim=(min(0.4, rows["detection"].min() - 0.05), 1.04)
        )
        panel.set_title(str(name), parse_math=False)
        panel.axhline(0.5, color="grey", linestyle=":")
        for method, seconds, detection in zip(rows["method"], rows["fit_seconds"], rows["detection"], strict=True):
            style = methods.index(method)
            marker = MARKERS[style % len(MARKERS)]
            marks[method] = panel.scatter(seconds, detection, s=60, marker=marker, color=f"C{style}")
    figure.supxlabel("seconds to fit")
    figure.supylabel("detection (0.5 is best)")
    figure.legend(marks.values(), marks.keys(), loc="outside right upper", frameon=False)
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=100)
