"""From a fitted table to one `.onnx` file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any

import onnx

from tabddpm_onnx import Sampler
from tabddpm_onnx.core.formats import envelope
from tabddpm_onnx.core.io.files import replacing
from tabddpm_onnx.core.io.progress import stage

from ..diffusion.reverse import ReverseStep
from ..model.fitted_table import FittedTable
from ..model.network import Network
from .distilled import Distilled
from .graph import check_against_torch, traced
from .lexicon import with_lexicon

CHECKED_ROWS = 64


def seal(model: onnx.ModelProto, description: dict[str, Any]) -> bytes:
    """The file's bytes. Protobuf merges messages that are joined, so the checksum can end the file."""
    properties = {
        envelope.VERSION_KEY: str(envelope.FORMAT_VERSION),
        envelope.DESCRIPTION_KEY: envelope.to_json(description),
        envelope.CHECKSUM_KEY: "0" * envelope.CHECKSUM_LENGTH,
    }
    del model.metadata_props[:]
    trailer = onnx.ModelProto()
    onnx.helper.set_model_props(trailer, properties)
    content: bytes = model.SerializeToString() + trailer.SerializeToString()
    return content[: -envelope.CHECKSUM_LENGTH] + envelope.checksum(content)


def warn_of_real_rows(tables: Iterable[FittedTable]) -> None:
    if exposed := [table for table in tables if table.saw_real_rows]:
        cause = "has the paper's recipe" if exposed[0].options.is_paper else "was fitted by an earlier release"
        warnings.warn(
            f"This model {cause}, so its network saw the real rows, and the export can tell who was among them. "
            "Guard the file as you would those rows, or fit again with today's default recipe.",
            stacklevel=4,
        )


def about(fitted: FittedTable) -> dict[str, Any]:
    return {
        "exported_by": f"sdv-tabddpm {version('sdv-tabddpm')}",
        "recipe": fitted.options.recipe,
        "optimize": "fidelity",
        **fitted.options.guarantee,
    }


def about_speed(loss: object) -> dict[str, Any]:
    return {"optimize": "speed", "made_for": "cpu", "against_full_model": loss}


def checked_graph(network: Network) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """Its reverse step, and how to run that."""
    step, known = ReverseStep(network.diffusion), network.layout.unknown(CHECKED_ROWS)
    model, chain = network.graph or (traced(step, known), {"steps": step.steps, "tensors": step.tensors()})
    check_against_torch(model, chain, step, known)
    return model, chain


def export(
    fitted: FittedTable,
    table: dict[str, Any],
    path: str | os.PathLike[str],
    speed_model: Callable[[], Distilled | None] = lambda: None,
) -> None:
    """`table` is `fitted.describe()`, with whatever transformers and constraints add to it.

    `speed_model` is called only once `path` has proved writable, since it may take minutes.
    """
    network, facts = fitted.network, about(fitted)
    warn_of_real_rows([fitted])
    with stage("Exporting", shown=fitted.options.verbose), replacing(path) as scratch:
        if student := speed_model():
            model, chain = onnx.load_from_string(student.graph), student.chain
            table = table | {"layout": student.layout}
            facts |= about_speed(student.loss)
        else:
            model, chain = checked_graph(network)
        scratch.write_bytes(seal(model, {"about": facts, "chain": chain, "table": with_lexicon(table)}))
        Sampler(scratch).sample(1, seed=0)
