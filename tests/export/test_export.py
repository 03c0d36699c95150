"""The file, and the sampler that reads it."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from rdt import transformers as rdt

from helpers import ROOT, Fitted, fit, people, rng, run_python
from sdv_tabddpm.diffusion.reverse import ReverseStep, run_chain
from sdv_tabddpm.storage import graph
from sdv_tabddpm.storage.export import seal
from tabddpm_onnx import Sampler
from tabddpm_onnx.core.formats import envelope

REAL = people(300)[0]


@pytest.mark.parametrize(
    "options", [{}, {"recipe": "paper", "target_column": "group", "timesteps": 20}], ids=["default", "paper"]
)
def test_torch_and_onnxruntime_give_the_same_rows_from_the_same_noise(options, tmp_path):
    synthesizer = fit(REAL, train_steps=60, learning_rate=2e-3, **options)
    synthesizer.export_onnx(tmp_path / "model.onnx")
    known = synthesizer._model.network.layout.unknown(300)
    known.numbers[:100, 0], known.codes[50:150, 0] = 0.5, 1
    step = ReverseStep(synthesizer._model.network.diffusion)
    expected = graph.torch_rows(step, known, rng(1))
    numbers, codes = Sampler(tmp_path / "model.onnx")._chain.run(known, rng(1))
    is_same = np.isclose(numbers, expected[0], atol=1e-3).all(1) & (codes == expected[1].numpy()).all(1)
    assert is_same.mean() >= 0.99


def test_the_export_has_the_synthesizers_columns_and_distribution(trained):
    ours, theirs = trained.both(3000)
    assert theirs.dtypes.equals(ours.dtypes)
    numbers = ["height", "weight", "children", "employed"]
    assert np.allclose(theirs[numbers].corr(), trained.real[numbers].corr(), atol=0.07)
    assert np.allclose(theirs[numbers].mean(), ours[numbers].mean(), rtol=0.05)


def test_the_file_is_valid_onnx_and_names_no_path(trained):
    onnx.checker.check_model(trained.path, full_check=True)
    assert not any(text in trained.path.read_bytes() for text in (b"site-packages", str(ROOT).encode(), b".py"))


def test_a_graph_that_disagrees_with_torch_replaces_nothing(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"earlier")
    monkeypatch.setattr(graph, "run_chain", lambda *arguments: [part + 1 for part in run_chain(*arguments)])
    with pytest.raises(RuntimeError, match="agrees with torch on only"):
        fit(REAL).export_onnx(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


class Subclass(rdt.FloatFormatter):
    pass


@pytest.mark.parametrize("transformer", [rdt.ClusterBasedNormalizer(), Subclass()])
def test_an_unknown_transformer_is_refused_by_column(transformer, tmp_path):
    with pytest.raises(ValueError, match=f"'height'.*{type(transformer).__name__}"):
        fit(REAL, transformers={"height": transformer}).export_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


class TestSeeds:
    def test_rows_depend_on_the_seed_and_their_number_alone(self, trained):
        whole = trained.sampler.sample(1700, seed=5)
        assert whole["id"].is_unique
        assert_frame_equal(trained.sampler.sample(3, seed=5), whole[:3])
        assert_frame_equal(Sampler(trained.path, threads=3).sample(1700, seed=5), whole)
        assert_frame_equal(trained.sampler.sample(600, seed=5, start=1000), whole[1000:1600].reset_index(drop=True))
        chunks = list(trained.sampler.stream(1700, seed=5, chunk_rows=333))
        assert max(map(len, chunks)) == 333
        assert_frame_equal(pd.concat(chunks, ignore_index=True), whole)
        assert not trained.sampler.sample(1700, seed=6)["height"].equals(whole["height"])

    def test_threads_share_one_sampler(self, tmp_path):
        # Rounded rows coincide by chance. With an unrounded column, a repeat can only be reused noise.
        real = REAL.assign(unrounded=rng(1).normal(size=len(REAL)))
        fitted = Fitted(real, fit(real, {"id": "id"}, key="id", train_steps=60), tmp_path)
        sampler = Sampler(fitted.path)
        with ThreadPoolExecutor(4) as pool:
            seeded = list(pool.map(lambda _: sampler.sample(100, seed=1), range(4)))
            unseeded = pd.concat(pool.map(sampler.sample, [1, 50, 700, 3] * 3))
        assert all(rows.equals(seeded[0]) for rows in seeded)
        assert unseeded["id"].is_unique
        assert not unseeded.drop(columns="id").duplicated().any()

    def test_a_pickled_sampler_needs_no_file_and_has_a_stream_of_its_own(self, trained, tmp_path):
        (path := tmp_path / "copy.onnx").write_bytes(trained.path.read_bytes())
        sampler = Sampler(path)
        path.unlink()
        twin = pickle.loads(pickle.dumps(sampler))
        assert_frame_equal(twin.sample(20, seed=2), sampler.sample(20, seed=2))
        assert not twin.sample(20).equals(sampler.sample(20))

    def test_no_rows_still_have_their_columns(self, trained):
        assert trained.sampler.sample(0).dtypes.equals(trained.real.dtypes)

    @pytest.mark.parametrize(
        "arguments", [{"num_rows": -1}, {"num_rows": 1.5}, {"num_rows": 1, "seed": -1}, {"num_rows": 1, "start": 3}]
    )
    def test_a_bad_argument_is_named(self, trained, arguments):
        with pytest.raises(ValueError, match=list(arguments)[-1]):
            trained.sampler.sample(**arguments)


def test_sampling_imports_nothing_heavy(trained):
    code = "from tabddpm_onnx import Sampler; Sampler(sys.argv[1]).sample(3); print(*sys.modules)"
    assert not set(run_python(code, trained.path).split()) & {"torch", "sdv", "rdt", "scipy", "sklearn", "onnx"}


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_never_falls_back_to_the_cpu(trained):
    with pytest.raises(RuntimeError, match="device='cuda'"):
        Sampler(trained.path, device="cuda")


class TestDamagedFiles:
    def assert_refused(self, folder, content, cause=""):
        (folder / "bad.onnx").write_bytes(content)
        with pytest.raises(ValueError, match=rf"bad\.onnx.*{cause}"):
            Sampler(folder / "bad.onnx")

    def test_foreign_and_newer(self, trained, tmp_path, monkeypatch):
        model = onnx.load(trained.path)
        description = envelope.from_json(model.metadata_props[1].value)
        with monkeypatch.context() as patch:
            patch.setattr(envelope, "FORMAT_VERSION", 99)
            newer = seal(model, description)
        self.assert_refused(tmp_path, newer, "Upgrade")
        for foreign in (b"", b"a,b\n1,2\n", model.SerializeToString()):
            self.assert_refused(tmp_path, foreign, "not a TabDDPM export")

    def test_any_cut_or_flipped_byte(self, trained, tmp_path):
        content = trained.path.read_bytes()
        for position in [0, len(content) - 1, *rng().integers(len(content), size=100)]:
            self.assert_refused(tmp_path, content[:position])
            self.assert_refused(tmp_path, content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :])

    def test_a_fuzzed_description_with_a_valid_checksum(self, trained, tmp_path):
        """It either still samples, or is refused by name: no other error, hang or huge allocation."""
        model, random, refused = onnx.load(trained.path), rng(), 0
        text = model.metadata_props[1].value
        for _ in range(250):
            parent = description = json.loads(text)
            while True:
                key = (
                    list(parent)[random.integers(len(parent))]
                    if isinstance(parent, dict)
                    else random.integers(len(parent))
                )
                if not isinstance(parent[key], dict | list) or not parent[key] or random.random() < 0.1:
                    break
                parent = parent[key]
            parent[key] = [None, -1, 0, 10**12, 1e308, "", "x", [], {}, [[]], True][random.integers(11)]
            (tmp_path / "fuzzed.onnx").write_bytes(seal(model, description))
            try:
                sampler = Sampler(tmp_path / "fuzzed.onnx")
                assert len(sampler.sample(2)) == 2
                sampler.info()
            except ValueError as error:
                refused += 1
                assert "fuzzed.onnx" in str(error)  # noqa: PT017
        assert refused > 80
