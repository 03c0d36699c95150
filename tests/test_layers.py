"""The layers that docs/architecture.md describes."""

import ast
from pathlib import Path

import rdt
import sdv

from helpers import ROOT, run_python


def test_import_rules():
    said = run_python("from importlinter.cli import lint_imports_command as lint; lint(['--no-cache'])", cwd=ROOT)
    assert "6 kept, 0 broken" in said


def private_names(path):
    """Each underscore name that a file reads, defines as a method, imports, or spells out for `getattr`."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.Constant(value=str(name)):
                names = [name]
            case ast.ClassDef(bases=[_, *_], body=body):
                names = [each.name for each in body if isinstance(each, ast.FunctionDef)]
            case ast.ImportFrom(module=str(module), level=0):
                names = module.split(".")
            case _:
                names = []
        yield from ((name, node) for name in names if name.isidentifier() and name[0] == "_" != name[1:2] != "")


def is_own(name, node):
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self"


def test_only_the_adapter_uses_a_private_name_of_sdv_or_rdt():
    """Outside it no class derives from theirs, so what is read from `self` is ours."""
    sources = [path for package in (sdv, rdt) for path in Path(package.__file__).parent.rglob("*.py")]
    theirs = {name for path in sources for name, _ in private_names(path)}
    ours = [
        *(ROOT / "sdv_tabddpm").rglob("*.py"),
        *(ROOT / "export").rglob("*.py"),
        *(ROOT / "benchmarks").glob("*.py"),
    ]
    used = {
        (path.relative_to(ROOT).as_posix(), name)
        for path in ours
        for name, node in private_names(path)
        if name in theirs and not is_own(name, node)
    }
    assert any(path.startswith("sdv_tabddpm/adapter/") for path, _ in used)
    allowed = ("sdv_tabddpm/adapter/", "sdv_tabddpm/table/encoder.py")
    assert not {(path, name) for path, name in used if not path.startswith(allowed)}


WITHOUT_SDV = r"""
sys.modules["sdv"] = sys.modules["rdt"] = None
import pickle, numpy as np, pandas as pd, torch
from sdv_tabddpm.model.fitting import fit_table
from sdv_tabddpm.model.options import Options
from sdv_tabddpm.storage import export, saved
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.preparation import prepare
from tabddpm_onnx import Sampler
from tabddpm_onnx.core.columns.cells import Request
from tabddpm_onnx.core.drawing.completion import complete
from tabddpm_onnx.core.drawing.described import DescribedPipeline

torch.set_num_threads(1)
random = np.random.default_rng(0)
size = random.normal(size=400).round(2)
day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, 400), "D")
real = pd.DataFrame({"size": size, "sign": np.where(size > 0, "plus", "minus"), 7: day.strftime("%d.%m.%Y")})
declared = {"size": Declared("number"), "sign": Declared("category"), "7": Declared("date")}
options = Options(layers=[32], train_steps=150, learning_rate=0.01, random_state=0)
table = fit_table(prepare(real, declared).without_transformers(), options).table
twin = saved.read_table(pickle.loads(pickle.dumps(saved.write_table(table))))
export.export(table, table.describe(), "model.onnx")

def rows_of(fitted):
    pipeline = DescribedPipeline(fitted.describe())
    return pipeline.restore(complete(pipeline, Request(300), fitted.draw).rows)

first = rows_of(table)
assert first.equals(rows_of(twin))
for rows in first, Sampler("model.onnx").sample(300, seed=0):
    assert rows.dtypes.equals(real.dtypes) and rows["size"].equals(rows["size"].round(2))
    assert rows[7].str.fullmatch(r"\d\d\.\d\d\.202\d").all()
    assert ((rows["size"] > 0) == (rows["sign"] == "plus")).mean() > 0.85
"""


def test_a_table_is_fitted_sampled_and_stored_without_sdv(tmp_path):
    run_python(WITHOUT_SDV, cwd=tmp_path)
