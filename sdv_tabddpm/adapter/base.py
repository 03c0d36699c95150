"""What all our synthesizers change in SDV's base class: the default transformers, seeds, and safe saving."""

from __future__ import annotations

import functools
import os
from typing import Any

from sdv.single_table.base import BaseSingleTableSynthesizer

from tabddpm_onnx.core.arguments import as_count
from tabddpm_onnx.core.io.files import replacing

from .making_up import seed_generators
from .scrubbing import without_detected
from .transformers import set_default_transformers
from .versions import warn_if_untested


class SavedWhole:
    def __getstate__(self) -> dict[str, Any]:
        return dict(without_detected(vars(self), {}))

    def save(self, filepath: str | os.PathLike[str]) -> None:
        """Write the synthesizer for `sdv.utils.load_synthesizer`. A failure leaves any earlier file whole."""
        with replacing(filepath) as scratch:
            super().save(scratch)  # type: ignore[misc]


class Synthesizer(SavedWhole, BaseSingleTableSynthesizer):  # type: ignore[misc]
    def __init__(self, metadata: Any, enforce_min_max_values: bool, enforce_rounding: bool, locales: Any) -> None:
        warn_if_untested()
        locales = list(locales) if isinstance(locales, tuple) else locales
        super().__init__(metadata, enforce_min_max_values, enforce_rounding, locales)

    def fit_processed_data(self, processed_data: Any) -> None:
        seed_generators(self._data_processor, self._table_name, self.random_state)
        super().fit_processed_data(processed_data)

    @functools.wraps(BaseSingleTableSynthesizer.sample)
    def sample(self, num_rows: int, *arguments: Any, **options: Any) -> Any:
        return super().sample(None if num_rows is None else as_count("num_rows", num_rows), *arguments, **options)

    def _update_default_transformers(self) -> None:
        set_default_transformers(
            self._data_processor, enforce_rounding=self.enforce_rounding, enforce_bounds=self.enforce_min_max_values
        )

    def add_constraints(self, constraints: list[Any]) -> None:
        super().add_constraints(constraints)
        self._update_default_transformers()
