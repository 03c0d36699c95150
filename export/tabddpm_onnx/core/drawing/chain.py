"""The reverse loop in onnxruntime. It feeds the tensors that the file lists, and knows no solver."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..columns.layout import Known
from .batches import BLOCK_ROWS, in_order
from .noise import FILLS, fill

MAX_STEPS = 100_000


class DeviceError(RuntimeError):
    """The device cannot be used, whatever the file."""


def is_out_of_memory(error: Exception) -> bool:
    """onnxruntime has no class for it. These are the words of its allocator, of CUDA, of cuBLAS and of C++."""
    return bool(re.search("Failed to allocate memory|out of memory|ALLOC_FAILED|bad_alloc", str(error)))


def open_session(content: bytes, device: str) -> onnxruntime.InferenceSession:
    """From bytes, so that the graph can name no other file. Each session runs on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised; the log would only repeat them
    provider = "CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        raise DeviceError("device='cuda' needs onnxruntime-gpu: install tabddpm-onnx[gpu] in place of [cpu].")
    # TF32, CUDA's default, would round each product's inputs to ten bits.
    settings = {"use_tf32": "0"} if device == "cuda" else {}
    # onnxruntime prints its troubles with CUDA to standard output, where rows may be going.
    with redirect_stdout(sys.stderr) if device == "cuda" else nullcontext():
        if device == "cuda":
            onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(content, options, providers=[(provider, settings)])
    if provider not in session.get_providers():
        raise DeviceError("device='cuda' cannot work here: onnxruntime found no usable GPU or CUDA libraries.")
    session.disable_fallback()
    return session


class Chain:
    def __init__(self, session: onnxruntime.InferenceSession, description: Mapping[str, Any], device: str) -> None:
        self.session, self.device = session, device
        self.steps, self.tensors = description["steps"], description["tensors"]
        self.is_rowwise = bool(description.get("is_rowwise"))  # no row depends on its batch
        listed = {tensor["name"]: tensor["width"] for tensor in self.tensors}
        actual = {tensor.name: tensor.shape[-1] for tensor in session.get_inputs()}
        fills = {tensor["fill"] for tensor in self.tensors}
        if actual != {"step": 1, **listed} or not fills <= set(FILLS) or not 0 < self.steps <= MAX_STEPS:
            raise ValueError("its description does not match its graph")
        self.state = [tensor["name"] for tensor in self.tensors if tensor["role"] == "state"]
        self.counters = [np.array([step], dtype=np.int64) for step in range(self.steps)]

    def run(self, known: Known, random: np.random.Generator) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Numbers and codes for each row of `known`."""
        return self.run_together([(known, random)])

    def run_together(
        self, parts: Sequence[tuple[Known, np.random.Generator]]
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """As one batch, in which each part has its own noise. The state stays on the device throughout."""

        def place(tensor: Mapping[str, Any]) -> onnxruntime.OrtValue:
            filled = np.concatenate([fill(tensor, *part) for part in parts])
            return onnxruntime.OrtValue.ortvalue_from_numpy(filled, self.device)

        values = {tensor["name"]: place(tensor) for tensor in self.tensors if tensor["role"] != "fresh"}
        binding = self.session.io_binding()
        for counter in self.counters:
            values |= {tensor["name"]: place(tensor) for tensor in self.tensors if tensor["role"] == "fresh"}
            binding.bind_cpu_input("step", counter)
            for name, value in values.items():
                binding.bind_ortvalue_input(name, value)
            for name in self.state:
                binding.bind_output(f"next_{name}", self.device)
            self.session.run_with_iobinding(binding)
            # The values in `get_outputs` point into the binding, so each step needs a new one.
            values |= zip(self.state, binding.get_outputs(), strict=True)
            binding = self.session.io_binding()
        return values["numbers"].numpy().copy(), values["codes"].numpy().copy()

    def run_blocks(self, known: Known, random: np.random.Generator, threads: int) -> tuple[Any, Any]:
        """`run`, for any number of rows. `threads` do not change them."""
        firsts = range(0, len(known), BLOCK_ROWS)

        def block(job: tuple[int, int]) -> tuple[Any, Any]:
            first, seed = job
            return self.run(known[first : first + BLOCK_ROWS], np.random.default_rng(seed))

        jobs = list(zip(firsts, random.integers(2**63, size=len(firsts)), strict=True))
        numbers, codes = map(np.concatenate, zip(*in_order(block, jobs, threads), strict=True))
        return numbers, codes
