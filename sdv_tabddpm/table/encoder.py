"""The default transformer for categories. Saved synthesizers hold this path and its attributes: neither may change."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from rdt.transformers import BaseTransformer

from tabddpm_onnx.core.columns.column import distinct_categories
from tabddpm_onnx.core.columns.decoders import Categories


class CategoryEncoder(BaseTransformer):  # type: ignore[misc]
    """Each category becomes an integer code, and null stays null.

    SDV passes `order` and `order_by` on from the metadata. The model needs no order, which lists real labels.
    """

    INPUT_SDTYPE = "categorical"
    SUPPORTED_SDTYPES = ["categorical", "boolean", "ordinal", "id"]  # noqa: RUF012

    def __init__(self, order_by: str | None = None, order: list[Any] | None = None) -> None:
        super().__init__()
        self.order_by, self.order = order_by, None

    def _fit(self, data: pd.Series) -> None:
        self.labels, self.dtype = distinct_categories(data.dropna()), data.dtype

    def _transform(self, data: pd.Series) -> Any:
        return Categories("code", self.labels).encode(data)["code"]

    def _reverse_transform(self, data: pd.Series) -> pd.Series:
        values = pd.Series(Categories("code", self.labels).decode({"code": data}), dtype=object)
        return values if self.dtype.kind in "iub" and np.isnan(data).any() else values.astype(self.dtype)
