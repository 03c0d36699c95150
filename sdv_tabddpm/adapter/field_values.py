"""Any rows as a fitted table's network and files would hold them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.drawing.pipeline import Pipeline, is_context, is_of_family
from tabddpm_onnx.core.rules.expressions import Values
from tabddpm_onnx.core.rules.floats import from_floats

from ..table.columns import to_plain, to_words
from ..table.crowd import Crowd
from ..table.encoding import residuals_of
from ..table.guards import with_text_names


def field_origins(pipeline: Pipeline) -> dict[str, str]:
    """The fields that hold one of the table's columns, each with that column's name."""
    outputs = {name: dict.fromkeys(pipeline.outputs(pipeline.held_as(name))) for name in pipeline.columns}
    return {field.column: name for name in outputs for field in pipeline.layout.fields_in(outputs[name])}


def plain_cells(pipeline: Pipeline, rows: pd.DataFrame) -> pd.DataFrame:
    """The user's columns that are learned, with the flags of their nulls and words."""
    named = with_text_names(rows).reset_index(drop=True)
    learned = {
        name: column
        for name, column in pipeline.columns.items()
        if column.kind != "generated" and not is_of_family(name)
    }
    plain = to_plain(named[list(learned)], learned).reindex(named.index)
    nulls = {flag: named[name].isna() if name in named else False for name, flag in pipeline.flags.items()}
    return plain.assign(**nulls).join(to_words(named, plain, learned)[list(pipeline.words.values())])


def field_values(pipeline: Pipeline, plain: pd.DataFrame, of_relatives: Values) -> pd.DataFrame:
    """A column for each field. What the rows do not decide is NaN, as is a category that the model lacks.

    `of_relatives` are a related table's context, and the columns that it draws for its children.
    """
    context = {name: values for name, values in of_relatives.items() if is_context(name)}
    family = filter(is_of_family, pipeline.columns.keys() & of_relatives)
    plain = plain.assign(**{name: from_floats(pipeline.columns[name], of_relatives[name]) for name in family})
    words = {flag: plain[flag].dropna() for flag in pipeline.words.values()}
    held, derived = pipeline.as_held({name: plain[name] for name in map(str, plain)} | words)
    told = pd.concat([plain, pd.DataFrame(context, plain.index)], axis=1)
    processed: dict[str, Floats] = context | residuals_of(pipeline.rulebook, told, Crowd.of(len(plain)))
    for name, values in (held | derived).items():
        for output, numbers in pipeline.encode(name, values).items() if len(values) else ():
            processed[output] = np.full(len(plain), np.nan)
            processed[output][values.index] = numbers
    read = {field.column: field.read(processed) for field in pipeline.layout.fields_in(processed)}
    return pd.DataFrame(read, plain.index, [field.column for field in pipeline.layout.fields], dtype=float)
