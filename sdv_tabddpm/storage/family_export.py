"""From related tables to one `.onnx` file. Its own graph only hands out the graph of each network, as bytes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabddpm_onnx import Sampler
from tabddpm_onnx.core.families.plan import write_plan
from tabddpm_onnx.core.families.restoring import RESTORATION, Restoration
from tabddpm_onnx.core.io.files import replacing
from tabddpm_onnx.core.io.progress import stage

from ..model.families import FittedFamilies
from ..model.graphs.builder import IR_VERSION, OPSET
from .export import about, about_speed, checked_graph, seal, warn_of_real_rows
from .lexicon import with_lexicon
from .speed_families import distil_families

SPEED_BLOCK_ROWS = 65_536  # each turn of siblings has a fixed cost, which more families then share


def _container(graphs: Mapping[str, onnx.ModelProto]) -> onnx.ModelProto:
    parts = {name: np.frombuffer(graph.SerializeToString(), np.uint8) for name, graph in graphs.items()}
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(each)) for name, each in parts.items()
    ]
    outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, each.shape) for name, each in parts.items()]
    graph = helper.make_graph(nodes, "networks", [], outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


def export_families(
    fitted: FittedFamilies,
    described: Mapping[str, dict[str, Any]],
    path: str | os.PathLike[str],
    restoration: Restoration | None,
    joining: Mapping[str, Any],
    *,
    for_speed: bool,
) -> None:
    """`described` has each table as `export` takes it. `joining` has the entries that make one table of them."""
    graphs: dict[str, onnx.ModelProto] = {}
    networks: list[dict[str, Any]] = []
    first = next(iter(fitted.tables.values()))
    warn_of_real_rows(fitted.tables.values())
    with stage("Exporting", shown=first.options.verbose), replacing(path) as scratch:
        tables = {
            (name, job): described[name] if job == "rows" else table.describe()
            for (name, job), table in fitted.networks.items()
        }
        students = distil_families(fitted, tables) if for_speed else {}
        for (name, job), table in fitted.networks.items():
            student = students.get((name, job))
            graph, chain = (
                (onnx.load_from_string(student.graph), student.chain) if student else checked_graph(table.network)
            )
            graphs[output := f"network{len(graphs)}"] = graph
            networks.append(
                {"of": name, "draws": job, "output": output, "chain": chain, "table": with_lexicon(tables[name, job])}
            )
        families = {
            "plan": write_plan(fitted.plan),
            "networks": networks,
            "kept": [[name, table] for name, table in fitted.kept.items()],
            "joined": None,
            "restoration": restoration and RESTORATION.write(restoration),
            **joining,
        }
        facts = about(first)
        if for_speed:
            families["block_rows"] = SPEED_BLOCK_ROWS
            losses = {
                name if job == "rows" else f"the parents of {name}": each.loss for (name, job), each in students.items()
            }
            facts |= about_speed(losses)
        scratch.write_bytes(seal(_container(graphs), {"about": facts, "families": families}))
        Sampler(scratch).sample(1)
