"""Run RDT's generators of keys and fakes: from the user's seed, and never past the last key."""

from __future__ import annotations

import zlib
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from faker.exceptions import UniquenessException
from rdt import transformers as rdt

from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.drawing.pipeline import null_flag
from tabddpm_onnx.core.formats.entries import build
from tabddpm_onnx.core.values.clock import stopped_clock
from tabddpm_onnx.core.values.generators import GENERATORS

from .generators import AT_RANDOM, describe_generator
from .shortcuts import overriding
from .transformers import routes_of


def generators_of(processor: Any) -> dict[str, Any]:
    return {route.columns[0]: route.transformers[0] for route in routes_of(processor) if not route.outputs}


def seed_generators(processor: Any, table: str, *seeds: int | None) -> None:
    """RDT seeds each from its column's first values. It returns to these seeds whenever sampling is reset."""
    given = [seed for seed in seeds if seed is not None]
    for name, generator in generators_of(processor).items():
        if given:
            entropy = np.random.SeedSequence([zlib.crc32(ascii([table, name]).encode()), *given])
            generator.random_seed = generator._faker_random_seed = int(entropy.generate_state(1)[0]) // 2
            generator.reset_randomization()


def draw_at_random(processor: Any, apart_from: Collection[Any]) -> None:
    """RDT counts through a pattern from its first value on. These ids are drawn as an export draws them."""
    for name, generator in generators_of(processor).items():
        if type(generator) is rdt.RegexGenerator and name not in apart_from:
            with suppress(NotImplementedError):
                describe_generator(generator)
                setattr(generator, AT_RANDOM, True)


def _at_random(generator: Any, rows: int) -> pd.DataFrame:
    pattern = build(GENERATORS, describe_generator(generator))
    numbers = np.arange(generator.generated, generator.generated + rows, dtype=np.uint64)
    # Unpickling steps through as many values as were generated, so the count stays among those.
    generator.generated = int((generator.generated + rows) % (generator.generator_size + 1))
    return pd.DataFrame({pattern.column: pattern.generate(numbers, np.random.SeedSequence(generator.random_seed))})


def makes_no_nulls(generator: Any) -> bool:
    """Whether its user has turned them off."""
    return isinstance(generator, rdt.AnonymizedFaker) and generator.missing_value_generation is None


def stop_scattering_nulls(generator: Any) -> None:
    generator._nan_frequency = 0.0


def stock_of(generator: Any) -> tuple[int, int] | None:
    """How many unique values it has, and how many of them it has given; None if there is no known end."""
    if getattr(generator, "cardinality_rule", None) != "unique":
        return None
    if type(generator) is rdt.RegexGenerator:
        return int(min(generator.generator_size, 2**62)), generator.generated
    with suppress(NotImplementedError):
        if size := build(GENERATORS, describe_generator(generator)).stock:
            return size, sum(len(seen) - 1 for seen in generator.faker.unique._seen.values())  # each holds a sentinel
    return None


def make_up(generator: Any, rows: int) -> pd.DataFrame:
    frame = pd.DataFrame(index=pd.RangeIndex(rows))
    if not rows:
        return frame.assign(**dict.fromkeys(generator.columns))
    if hasattr(generator, AT_RANDOM):
        return _at_random(generator, rows)
    if not isinstance(generator, rdt.AnonymizedFaker):
        return generator.reverse_transform(frame)
    size, spent = stock_of(generator) or (0, 0)
    draw = generator._function

    def persist() -> Any:
        # Faker gives up after 1,000 repeats, which the last keys of a stock take. RDT would then give letters.
        for _ in range(size // 50 if spent + rows <= size else 0):
            with suppress(UniquenessException):
                return draw()
        return draw()

    with overriding(generator, _function=persist), stopped_clock(generator.faker.factories):
        return generator.reverse_transform(frame)


def leave_nulls_to_the_model(processor: Any, layout: Layout) -> None:
    """In the generated columns whose nulls it has learned."""
    for name, generator in generators_of(processor).items():
        if null_flag(name) in layout.code_slots:
            stop_scattering_nulls(generator)
