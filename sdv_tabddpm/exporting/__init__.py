"""From a fitted synthesizer to one `.onnx` file."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import onnx

from tabddpm_onnx import Sampler, _file
from tabddpm_onnx._atomic import replacing
from tabddpm_onnx._layout import Layout

from .._model import FittedModel, build_diffusion, choose_device
from ..diffusion.reverse import ReverseStep
from ..diffusion.settings import DEFAULT
from .graph import check_against_torch, describe_chain, to_graph
from .speed import distil
from .table import describe_table

CHECKED_ROWS = 64


def seal(model: onnx.ModelProto, description: dict[str, Any]) -> bytes:
    """The file's bytes. Protobuf merges messages that are joined, so the checksum can end the file."""
    properties = {
        _file.VERSION_KEY: str(_file.FORMAT_VERSION),
        _file.DESCRIPTION_KEY: _file.to_json(description),
        _file.CHECKSUM_KEY: "0" * _file.CHECKSUM_LENGTH,
    }
    del model.metadata_props[:]
    trailer = onnx.ModelProto()
    onnx.helper.set_model_props(trailer, properties)
    content: bytes = model.SerializeToString() + trailer.SerializeToString()
    return content[: -_file.CHECKSUM_LENGTH] + _file.checksum(content)


def _model_of_nothing() -> FittedModel:
    """For a table of keys and fakes alone, so that the sampler needs no special case."""
    settings, layout = replace(DEFAULT, layers=(2,), sampling_steps=1), Layout([])
    return FittedModel(build_diffusion(settings, layout, None, seed=0), layout, None)


def export(synthesizer: Any, path: str | os.PathLike[str], *, for_speed: bool) -> None:
    table = describe_table(synthesizer)
    fitted = synthesizer._model or _model_of_nothing()
    about: dict[str, Any] = {
        "exported_by": f"sdv-tabddpm {version('sdv-tabddpm')}",
        "recipe": synthesizer.recipe,
        "optimize": "fidelity",
    }
    with replacing(path) as scratch:
        if for_speed and (fitted.layout.number_fields or fitted.layout.code_fields):
            device = choose_device(synthesizer.enable_gpu)
            student = distil(fitted, synthesizer._table["trained_rows"], device, verbose=synthesizer.verbose)
            model, chain = student.graph, student.chain
            table["fields"] = [asdict(field) for field in student.layout.fields]
            about |= {"optimize": "speed", "made_for": "cpu", "against_full_model": student.loss}
        else:
            step, known = ReverseStep(fitted.diffusion), fitted.layout.unknown(CHECKED_ROWS)
            model, chain = to_graph(step, known), describe_chain(step)
            check_against_torch(model, step, known)
        scratch.write_bytes(seal(model, {"about": about, "chain": chain, "table": table}))
        Sampler(scratch).sample(1, seed=0)
