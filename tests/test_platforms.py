"""CUDA, Windows and bfloat16, through stand-ins, so that any machine runs these."""

import os
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from helpers import RELEASED, fit, linked, sample
from sdv_tabddpm.diffusion import model, precision
from sdv_tabddpm.evaluation import tuning
from sdv_tabddpm.storage import student_graph
from tabddpm_onnx import Sampler
from tabddpm_onnx._cli import main

CUDA = "CUDAExecutionProvider"


@pytest.fixture
def cuda(monkeypatch):
    """An onnxruntime-gpu that is as talkative as the real one, and computes on the CPU."""
    state = SimpleNamespace(providers=None, error=None)
    place, bind = onnxruntime.OrtValue.ortvalue_from_numpy, onnxruntime.IOBinding.bind_output

    class Session(onnxruntime.InferenceSession):
        def __init__(self, content, options, providers):
            print("EP Error")
            state.providers = providers
            super().__init__(content, options, providers=["CPUExecutionProvider"])

        def get_providers(self):
            return [CUDA]

        def run_with_iobinding(self, binding):
            if state.error:
                raise RuntimeError(state.error)
            super().run_with_iobinding(binding)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn"))
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", lambda array, device: place(array))
    monkeypatch.setattr(onnxruntime.IOBinding, "bind_output", lambda self, name, device: bind(self, name))
    return state


def test_cuda_runs_without_tf32_and_prints_nothing_among_the_rows(cuda, capfd):
    assert not main(["sample", str(RELEASED / "v1/default.onnx"), "-n", "3", "-o", "-", "--device", "cuda"])
    rows, said = capfd.readouterr()
    assert rows.startswith("id,email,")
    assert len(rows.splitlines()) == 4
    assert "Failed to load libcudnn" in said
    assert "speed export" not in said
    assert cuda.providers == [(CUDA, {"use_tf32": "0"})]


@pytest.mark.parametrize(
    "words",
    [
        "Failed to allocate memory for requested buffer of size 939524096",
        "CUDA failure 2: out of memory",
        "CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED",
    ],
)
def test_a_full_gpu_is_not_blamed_on_the_file(cuda, words):
    cuda.error = words
    with pytest.raises(RuntimeError, match=r"default\.onnx: the GPU is out of memory"):
        Sampler(RELEASED / "v1/default.onnx", device="cuda").sample(1)


def test_a_speed_export_says_that_it_runs_partly_on_the_cpu(cuda):
    with pytest.warns(UserWarning, match="partly on the CPU"):
        Sampler(RELEASED / "v1/speed.onnx", device="cuda")


def test_a_journal_needs_no_symbolic_link_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "symlink", mock.Mock(side_effect=OSError(1314, "A required privilege is not held")))
    tuning._open_study(tmp_path / "search.log", "default", "job")
    assert tuning._open_study(tmp_path / "search.log", "default", "job").user_attrs == {"job": "job"}


def test_the_students_axes_and_indices_are_int64_where_numpy_defaults_to_int32(monkeypatch):
    def as_on_windows(value):
        array = np.asarray(value)
        return array.astype(np.int32) if array.dtype == np.int64 and isinstance(value, int | list) else array

    monkeypatch.setattr(student_graph, "np", SimpleNamespace(**vars(np) | {"asarray": as_on_windows}))
    builder = student_graph.Builder()
    for value in (-1, [2], [0, 1], np.zeros(3, np.int32), np.zeros(3, np.int8), [0.5], [True]):
        builder.constant(value)
    kinds = [np.dtype(kind).name for kind, _, _ in builder.constants]
    assert kinds == ["int64", "int64", "int64", "int32", "int8", "float32", "bool"]


def test_bfloat16_trains_as_float32_does_and_never_draws_the_users_rows(monkeypatch):
    def trained(is_native, **options):
        monkeypatch.setattr(model, "has_native_bfloat16", lambda device: is_native)
        kinds.clear()
        return fit(real, layers=[16], batch_size=64, **options)

    real, kinds = linked(500, 0), set()
    watch = torch.nn.modules.module.register_module_forward_hook(
        lambda layer, _, output: kinds.add(output.dtype) if isinstance(layer, torch.nn.Linear) else None
    )
    with watch:
        trained(True, train_steps=2, recipe="paper")
        assert kinds == {torch.float32}
        full = trained(False, train_steps=150)
        assert kinds == {torch.float32}
        half = trained(True, train_steps=150)
        assert torch.bfloat16 in kinds
        kinds.clear()
        rows = sample(half, 1000)
        assert kinds == {torch.float32}
        network = half._model.network
        rough, _ = network.draw_raw(
            network.layout.unknown(500), torch.device("cpu"), np.random.default_rng(0), is_rough=True
        )
        assert torch.bfloat16 in kinds
    assert (rough.dtype, rough.std()) == (np.float32, pytest.approx(1, abs=0.2))
    assert {weights.dtype for weights in network.diffusion.parameters()} == {torch.float32}
    pd.testing.assert_series_equal(half.get_loss_values()["Loss"], full.get_loss_values()["Loss"], rtol=0.05)
    assert rows["size"].corr(rows["double"]) > 0.85


@pytest.mark.parametrize(
    ("has_it", "ceiling", "expected"),
    [(True, "ALL", True), (True, "avx512_core_bf16", True), (True, "AVX2", False), (False, "ALL", False)],
)
def test_bfloat16_is_used_only_where_the_hardware_has_it(has_it, ceiling, expected, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_it)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", ceiling)
    assert precision.has_native_bfloat16(torch.device("cpu")) is expected
