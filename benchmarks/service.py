"""An export in a service: the cold start, one row's latency, and the share of time in matrix products.

python benchmarks/service.py MODEL.onnx...    (the light sampler alone will do)
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from statistics import median
from unittest import mock

import onnxruntime

from tabddpm_onnx import Sampler

PRODUCTS = ("Gemm", "QGemm", "FusedGemm", "MatMul", "FusedMatMul")
PROFILED_ROWS = 4096


def product_share(path: str) -> float:
    """Of the time in the graph's operators, by onnxruntime's profiler."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        with mock.patch("onnxruntime.SessionOptions", return_value=options):
            Sampler(path, threads=1).sample(PROFILED_ROWS, seed=0)  # the profile is written when the session goes
        events = [event for file in Path(folder).iterdir() for event in json.loads(file.read_bytes())]
    times = [(event["args"]["op_name"], event["dur"]) for event in events if event["cat"] == "Node"]
    return sum(time for name, time in times if name in PRODUCTS) / sum(time for _, time in times)


def measure(path: str) -> None:
    command = [sys.executable, "-c", f"from tabddpm_onnx import Sampler; Sampler({path!r}).sample(10)"]
    start = median(timeit.repeat(lambda: subprocess.run(command, check=True), number=1, repeat=3))
    sampler = Sampler(path)
    row = median(timeit.repeat(lambda: sampler.sample(1), number=1, repeat=100))
    print(f"{path}: first rows in {start:.2f} s, one row in {1000 * row:.1f} ms, products {product_share(path):.0%}")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        measure(path)
