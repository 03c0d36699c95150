"""Evidence about any synthesizer's rows: measures, a report, a privacy audit, tuning and a benchmark.

Names load on first use, so that a missing `evaluation` extra can be named.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .auditing import audit
    from .efficiency import ml_efficiency
    from .metrics import associations, closest_record_distances, detection, privacy, shape, trend
    from .report import evaluate
    from .tuning import tune, tune_evaluator

__all__ = [
    "associations",
    "audit",
    "closest_record_distances",
    "detection",
    "evaluate",
    "ml_efficiency",
    "privacy",
    "shape",
    "trend",
    "tune",
    "tune_evaluator",
]

_HOMES = {"audit": ".auditing", "ml_efficiency": ".efficiency", "evaluate": ".report"}
_HOMES |= dict.fromkeys(("tune", "tune_evaluator"), ".tuning")


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {error.name}. Install sdv-tabddpm with its [evaluation] extra.") from error


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing_the_extra():
        return getattr(import_module(_HOMES.get(name, ".metrics"), __name__), name)
