"""The export's decoders against SDV's and RDT's own reverse transform, on random schemas."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdt import transformers as rdt
from sdv import cag

from helpers import Fitted, fit, rng
from sdv_tabddpm.adapter.description import describe_table
from sdv_tabddpm.adapter.pipeline import SdvPipeline
from tabddpm_onnx.core.columns.dates import durations_of, instants_at
from tabddpm_onnx.core.drawing.described import DescribedPipeline
from tabddpm_onnx.core.formats.envelope import from_json, to_json
from tabddpm_onnx.core.values.generators import permute

pytestmark = pytest.mark.contract
ROWS = 60
COLUMN = {"missing_value_generation": "from_column"}
ENCODERS = [None, rdt.LabelEncoder, lambda: rdt.LabelEncoder(add_noise=True), rdt.UniformEncoder, rdt.OneHotEncoder]
KINDS = {
    "float": ("numerical", [None, lambda: rdt.FloatFormatter(**COLUMN)]),
    "integer": ("numerical", [None, lambda: rdt.FloatFormatter(learn_rounding_scheme=True, **COLUMN)]),
    "date": ("datetime", [None, lambda: rdt.UnixTimestampEncoder(**COLUMN)]),
    "text": ("categorical", ENCODERS),
    "code": ("categorical", ENCODERS),
    "flag": ("boolean", [None, lambda: rdt.BinaryEncoder(**COLUMN)]),
}
columns = st.sampled_from(list(KINDS)).flatmap(
    lambda kind: st.tuples(st.just(kind), st.sampled_from(KINDS[kind][1]), st.booleans())
)


def values_of(kind, random):
    return pd.Series(
        {
            "float": random.normal(size=ROWS).round(random.integers(0, 9)),
            "integer": random.integers(-5, 10 ** random.integers(1, 9), ROWS),
            "date": np.datetime64("2020-01-01", "ns") + random.integers(0, 9999, ROWS).astype("timedelta64[h]"),
            "text": random.choice(["a", "b", "NA", ""], ROWS),
            "code": random.choice([3, 10, 7], ROWS),
            "flag": random.random(ROWS) < 0.3,
        }[kind]
    )


def random_constraint(name, random):
    base, steps = random.normal(size=ROWS).round(2), random.integers(1, 9, (2, ROWS))
    if name == "dates":
        start = values_of("date", random)
        return {"p": start, "q": start + pd.to_timedelta(steps[0] - 1, "h")}, cag.Inequality("p", "q")
    return {
        "inequality": ({"p": base, "q": np.where(steps[1] > 7, np.nan, base + steps[0])}, cag.Inequality("p", "q")),
        "range": ({"p": steps[0], "q": steps.sum(0), "r": 2 * steps.sum(0)}, cag.Range("p", "q", "r")),
        "increments": ({"p": steps[0] * 25}, cag.FixedIncrements("p", 25)),
        "combinations": ({"p": steps[0].astype(str), "q": steps[0] > 4}, cag.FixedCombinations(["p", "q"])),
        "one hot": ({"p": steps[0] % 2, "q": 1 - steps[0] % 2}, cag.OneHotEncoding(["p", "q"])),
    }[name]


@pytest.mark.filterwarnings("ignore")
@given(
    st.lists(columns, min_size=2, max_size=8),
    st.sampled_from(["inequality", "dates", "range", "increments", "combinations", "one hot"]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_decoding_equals_sdvs(schema, constraint_name, enforce, seed):
    random = rng(seed)
    cells, constraint = random_constraint(constraint_name, random)
    sdtypes, transformers = {}, {}
    for index, (kind, transformer, has_nulls) in enumerate(schema):
        name = f"{kind}{index}"
        cells[name], sdtypes[name] = values_of(kind, random).mask(random.random(ROWS) < 0.2 * has_nulls), KINDS[kind][0]
        if transformer:
            transformers[name] = transformer()
    flags = {"enforce_rounding": enforce, "enforce_min_max_values": enforce}
    synthesizer = fit(
        pd.DataFrame(cells), sdtypes, constraints=[constraint], transformers=transformers, train_steps=1, **flags
    )

    layout = synthesizer._model.network.layout
    numbers = 2 * random.standard_normal((200, layout.numbers), dtype=np.float32)
    processed = layout.decode(numbers, random.integers(layout.level_counts, size=(200, len(layout.level_counts))))
    theirs = pd.DataFrame(SdvPipeline(synthesizer).from_numbers(processed))
    theirs = synthesizer.reverse_transform_constraints(synthesizer._data_processor.reverse_transform(theirs))
    assert len(theirs) > 50
    for pipeline in (DescribedPipeline(from_json(to_json(describe_table(synthesizer)))), SdvPipeline(synthesizer)):
        ours = pipeline.rebuild(pipeline.decode(processed, np.arange(200)))
        ours = ours[np.all(list(pipeline.verdicts(ours).values()), axis=0)]
        for name, column in pipeline.columns.items():
            actual, expected = (column.restore(column.snap(frame[name])) for frame in (ours, theirs))
            pd.testing.assert_series_equal(actual, expected, rtol=1e-12)


def test_random_nulls_and_generated_columns_in_the_export(tmp_path):
    frame = pd.DataFrame(
        {
            "key": [f"k{index}" for index in range(200)],
            "email": [f"{index}@real.example" for index in range(200)],
            "code": "AB-1",
            "row": "r",
            "city": [None, "Real", "Real", "Real"] * 50,
            "note": "secret",
            "holes": np.where(np.arange(200) < 60, np.nan, rng().normal(size=200)),
        }
    )
    regex = r"(X[a-f]){2}\d{3}-\w"
    sdtypes = {"key": "id", "email": "email", "city": "city", "note": "unknown"}
    sdtypes |= {name: {"sdtype": "id", "regex_format": regex} for name in ("code", "row")}
    transformers = {
        "holes": rdt.FloatFormatter(learn_rounding_scheme=True),
        "row": rdt.IndexGenerator(prefix="r", starting_value=5),
        "email": rdt.AnonymizedFaker("internet", "email", cardinality_rule="unique"),
    }
    fitted = Fitted(frame, fit(frame, sdtypes, key="key", transformers=transformers), tmp_path)
    for rows in fitted.both(1500):
        assert rows[["holes", "city"]].isna().mean().tolist() == pytest.approx([0.3, 0.25], abs=0.05)
        assert all(rows[name].is_unique for name in ("key", "email", "code"))
        assert rows["key"].str.fullmatch("sdv-id-[a-zA-Z]{6}").all()
        assert rows["code"].str.fullmatch(regex).all()
        assert rows["note"].str.fullmatch("sdv-pii-[0-9a-z]{5}").all()
        assert rows["email"].str.fullmatch(r"[^@]+@\w+\.\w+").all()
        assert rows["row"].tolist()[:2] == ["r5", "r6"]
    assert not re.search(rb"real\.example|secret|Real|k199", fitted.path.read_bytes())


@given(st.integers(1, 3000), st.integers(0, 100))
def test_keys_are_a_permutation(size, seed):
    keys = np.random.SeedSequence(seed).generate_state(4, np.uint64)
    assert np.array_equal(np.sort(permute(np.arange(size, dtype=np.uint64), size, keys)), np.arange(size))


def test_seconds_with_nulls_become_dates_whatever_memory_held_before():
    seconds = np.array([86_400.25, np.nan, -1.000001, np.nan] * 8)
    np.full(len(seconds), 1e308)  # freed at once, for the next array of its size to inherit
    with np.errstate(all="raise"):
        instants, durations = instants_at(seconds), durations_of(seconds)
    expected = pd.to_datetime(["1970-01-02 00:00:00.250000", None, "1969-12-31 23:59:58.999999", None] * 8)
    pd.testing.assert_index_equal(pd.DatetimeIndex(instants), expected)
    pd.testing.assert_index_equal(pd.TimedeltaIndex(durations), expected - pd.Timestamp(0))
    assert pd.DatetimeIndex(instants_at([-1e30, 1e30])).year.tolist() == [1677, 2262]
