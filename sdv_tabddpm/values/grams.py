"""The n-grams that enough people wrote, of tokens and of classes of tokens."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.values.grams import END, ORDER

from .cells import Cells

MOST_CLASSES, CLASS_SIZE = 64, 15  # the second in tokens, on average
NEIGHBOURS = 200  # the commonest tokens, by which classes are told apart
CLASS_ORDER = 2  # the most tokens that a class follows from


def word_classes(texts: list[list[int]], size: int) -> list[int]:
    """For each token, a number past the tokens' own. Words of one class have like neighbours, as nouns have."""
    if (count := min(MOST_CLASSES, size // CLASS_SIZE)) < 2:
        return []
    tokens = np.array([END, *(token for text in texts for token in (*text, END))])
    pairs = sparse.csr_array((np.ones(len(tokens) - 1), (tokens[:-1], tokens[1:])), (size, size))
    counts = np.bincount(tokens, minlength=size)
    usual = np.argsort(-counts, kind="stable")[:NEIGHBOURS]
    sides = np.hstack([normalize(np.sqrt(side[:, usual].toarray())) for side in (pairs, pairs.T.tocsr())])
    found = KMeans(count, n_init=1, random_state=0).fit_predict(sides[1:], sample_weight=np.sqrt(counts[1:]))
    return [size, *(size + 1 + found).tolist()]


def shared_grams(
    cells: Cells, texts: list[list[int]], classes: list[int], dropped: set[int], back_off: float
) -> dict[str, list[Any]]:
    """Each token counts once, under the longest context that enough people wrote it, or else its class, after."""
    every = cells.spread(padded := [[END] * ORDER + text + [END] for text in texts])
    tokens = np.array(every.values, dtype=np.int64)
    is_open = np.concatenate([np.arange(len(each)) >= ORDER for each in padded]) & ~np.isin(tokens, list(dropped))
    is_target, grams, kinds = is_open.copy(), dict[str, list[Any]](), np.array(classes or [0])[tokens * bool(classes)]
    members = np.zeros(len(tokens), bool)

    def count(contexts: Positions, targets: Positions, is_counted: Flags) -> None:
        found, numbers = np.unique(np.c_[contexts, targets][is_counted], axis=0, return_counts=True)
        for (*context, target), number in zip(found.tolist(), numbers.tolist(), strict=True):
            entry = grams.setdefault(" ".join(map(str, context)), [[], [], 0])
            entry[0].append(target)
            entry[1].append(number)

    levels = [np.column_stack([np.roll(tokens, back) for back in range(order, 0, -1)]) for order in range(ORDER, 0, -1)]
    for contexts in levels + [np.roll(kinds, 1)[:, None]] * bool(classes):
        before = pd.DataFrame(contexts).groupby(list(range(contexts.shape[1])), sort=False).ngroup().to_numpy()
        was_open = is_open.copy()
        for targets in [tokens] + [kinds] * (bool(classes) and contexts.shape[1] <= CLASS_ORDER):
            codes = np.where(is_target, pd.factorize(before * (targets.max() + 1) + targets)[0], -1)
            is_kept = is_open & np.append(every.is_shared(codes), False)[codes]
            count(contexts, targets, is_kept)
            is_open &= ~is_kept
            members |= is_kept & (targets is kinds)
        others = np.bincount(before[is_open], minlength=len(tokens))
        for place in np.flatnonzero(was_open & ~is_open)[np.unique(before[was_open & ~is_open], return_index=True)[1]]:
            grams[" ".join(map(str, contexts[place]))][2] = round(back_off * float(others[before[place]]), 1)
    count(np.empty((len(tokens), 0), int), tokens, is_open)
    count(-kinds[:, None], tokens, members)
    return {"": [[END], [1], 0]} | grams
