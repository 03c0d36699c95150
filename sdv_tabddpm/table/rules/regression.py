"""A few features whose weighted sum comes nearest to a target."""

from __future__ import annotations

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats

MAX_TERMS = 16
TRIMMED = 0.1  # the share of rows that may be exceptions


def _forward(features: Floats, target: Floats) -> list[int]:
    """Add the feature that explains most of what is left, for as long as that beats chance."""
    features, target = features - features.mean(1, keepdims=True), target - target.mean()
    features = features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-300)
    chosen: list[int] = []
    negligible = 1e-22 * (target @ target)
    while len(chosen) < min(MAX_TERMS, len(target) // 5) and target @ target > negligible:
        norms = np.einsum("ij,ij->i", features, features)
        gains = np.where(norms > 1e-12, (features @ target) ** 2 / norms.clip(1e-12), 0)
        gains *= 1 - 1e-9 * np.arange(len(gains))  # of equals, the first is the simplest
        if gains[best := int(gains.argmax())] < max(0.03, 12 / len(target)) * (target @ target):
            break
        chosen.append(best)
        direction = features[best] / np.sqrt(norms[best])
        features -= np.outer(features @ direction, direction)
        target -= (target @ direction) * direction
    return chosen


def _least_squares(features: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The weights, and each row's error."""
    centred = features - features.mean(1, keepdims=True)
    scales = np.where(centred.any(axis=1), np.abs(centred).max(axis=1), 1)
    weights = np.linalg.lstsq(centred.T / scales, target - target.mean(), rcond=None)[0] / scales
    errors = target - weights @ features
    return weights, errors - np.median(errors)


def _clipped(values: Floats) -> Floats:
    """To not far beyond where nearly all lie, along the last axis."""
    low, high = np.quantile(values, [0.03, 0.97], axis=-1, keepdims=True)
    reach = np.where(high > low, high - low, np.inf)
    return np.clip(values, low - reach, high + reach)


def sparse_weights(features: Floats, target: Floats) -> tuple[Floats, float]:
    """A weight for each row of `features`, most of them zero, and the typical error. NaN counts as zero."""
    is_used = np.isfinite(target)
    features, target = features[:, is_used], target[is_used]
    weights = np.zeros(len(features))
    if len(target) < 10:
        return weights, np.inf
    is_missing, features = ~np.isfinite(features), np.nan_to_num(features, posinf=0, neginf=0)
    for is_first in (True, False):
        # One mistyped value can outweigh all the others, until its row is trimmed.
        tame_features, tame_target = (_clipped(each) if is_first else each for each in (features, target))
        chosen = _forward(tame_features, tame_target)
        errors = target - _least_squares(tame_features[chosen], tame_target)[0] @ features[chosen]
        errors -= np.median(errors)
        is_kept = np.abs(errors) <= np.quantile(np.abs(errors), 1 - TRIMMED)
        if (is_whole := is_kept & ~is_missing[chosen].any(axis=0)).sum() > 5 * len(chosen) + 5:
            is_kept = is_whole
        features, is_missing, target = features[:, is_kept], is_missing[:, is_kept], target[is_kept]
    found, errors = _least_squares(features[chosen], target)
    # An early choice may have become idle.
    is_needed = np.abs(found) * features[chosen].std(axis=1) > max(0.3 * errors.std(), 1e-9 * target.std())
    chosen = [each for each, needed in zip(chosen, is_needed, strict=True) if needed]
    weights[chosen], errors = _least_squares(features[chosen], target)
    return weights, float(np.median(np.abs(errors)))
