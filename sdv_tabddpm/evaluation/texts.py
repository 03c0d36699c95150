"""Free text against the real one: its lengths, its words, whether it suits its row, and whether it quotes anybody."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB

from tabddpm_onnx.core.arguments import option

from ..table.crowd import COMMON
from .grading import Finding, Grade, Section, in_words, lower_is_better
from .people import Side

MOST_TEXTS, FEWEST_TEXTS, LONGEST = 10_000, 50, 2_000  # the last in characters
PASSAGE = 8  # words
MOST_COLUMNS, MOST_LABELS = 20, 10  # that are guessed from a text; and of one
TELLING = 0.65  # the AUC from which real text is about a column
_BAG = HashingVectorizer(n_features=2**16, alternate_sign=False, norm=None, binary=True, token_pattern=r"\w+")


def _texts(side: Side, name: str) -> pd.Series:
    texts = side.given.get(name, pd.Series(dtype=object)).dropna().astype(str).str.strip().str[:LONGEST]
    return texts[texts != ""].sample(frac=1, random_state=0)


def _word_error(left: Any, right: Any) -> float:
    """Total variation, in %, among the words that are common on the left. All others count as one."""
    counts = [np.asarray(bags.sum(0)).ravel() for bags in (left, right)]
    is_common = counts[0] >= COMMON
    shares = [np.append(each[is_common], each[~is_common].sum()) / max(1, each.sum()) for each in counts]
    return 50 * float(np.abs(shares[0] - shares[1]).sum())


def _auc(bags: Any, labels: np.ndarray, unseen: Any, truths: np.ndarray) -> float:
    model = MultinomialNB(alpha=0.3).fit(bags[:, known := np.unique(bags.indices)], labels)
    chances = pd.DataFrame(model.predict_proba(unseen[:, known]), columns=model.classes_)
    scores = [roc_auc_score(truths == each, chances.get(each, 0 * truths)) for each in np.unique(truths)]
    return float(np.mean(scores))


def _topics(real: Side, fake: Side, seen: pd.Series, made: pd.Series) -> dict[str, list[float]]:
    """How well a column is guessed for real texts, when it is learned from other real ones, and from synthetic ones."""
    is_first, found = real.groups[seen.index] % 2 == 0, {}
    made = made[: is_first.sum()]
    bags, made_bags = _BAG.transform(seen), _BAG.transform(made)
    for name in real.coding.categorical[:MOST_COLUMNS] if 0 < is_first.mean() < 1 else ():
        labels, made_labels = (
            side.coded[name][texts.index].fillna(-1).clip(upper=MOST_LABELS).to_numpy()
            for side, texts in ((real, seen), (fake, made))
        )
        counts = pd.Series(labels).value_counts()
        is_asked = ~is_first & np.isin(labels, counts.index[counts >= FEWEST_TEXTS])
        if len(np.unique(labels[is_asked])) > 1 and bags[is_first].nnz:
            asked = bags[is_asked], labels[is_asked]
            if (best := _auc(bags[is_first], labels[is_first], *asked)) >= TELLING:
                found[name] = [best, _auc(made_bags, made_labels, *asked) if made_bags.nnz else 0.5]
    return found


def _passages(texts: pd.Series) -> pd.Series:
    words = texts.str.casefold().str.findall(r"\w+")
    runs = words.map(lambda each: [hash(tuple(each[at : at + PASSAGE])) for at in range(len(each) - PASSAGE + 1)])
    return runs.explode().dropna().astype("int64")


def _quoting(real: Side, test: Side, name: str, made: pd.Series) -> float:
    """The % of texts with a passage that one fitted person alone wrote, beyond what chance gives of held-out people."""
    seen, unseen, quoted = _passages(_texts(real, name)), _passages(_texts(test, name)), _passages(made)
    writers = np.append(real.groups[seen.index], real.count + test.groups[unseen.index])
    counts = pd.Series(writers).groupby(np.append(seen, unseen)).nunique()
    quoted = quoted[quoted.isin(counts.index[counts == 1])]
    own, chance = (quoted[quoted.isin(side)].index.nunique() for side in (seen, unseen))
    return 100 * (own - chance * len(seen) / max(1, len(unseen))) / len(made)


def text_figures(real: Side, fake: Side, test: Side | None) -> dict[str, dict[str, Any]]:
    figures = {}
    for name in (name for name in real.coding.left_out if real.coding.sdtypes[name] in ("sentence", "text")):
        seen, made = (_texts(side, name)[:MOST_TEXTS] for side in (real, fake))
        if len(seen) >= FEWEST_TEXTS and len(made):
            bags, half = _BAG.transform(seen), len(seen) // 2
            figures[name] = {
                "length": 100 * float(ks_2samp(seen.str.len(), made.str.len(), method="asymp").statistic),
                "words": _word_error(bags[:half], _BAG.transform(made[:half])),
                "noise": {
                    "length": 100 * (1 / len(seen) + 1 / len(made)) ** 0.5,
                    "words": _word_error(bags[:half], bags[half : half + len(made[:half])]),
                },
                "topics": _topics(real, fake, seen, made),
                "quoting": test and _quoting(real, test, name, made),
            }
    return figures


def _findings(name: str, found: Mapping[str, Any]) -> Iterator[Finding]:
    for key, what, good, fair in (
        ("length", "the texts' lengths", 10, 25),
        ("words", "how often each word comes", 20, 40),
    ):
        noise = found["noise"][key]
        meaning = f"The error in {what}. Chance alone gives about {noise:.1f}%."
        yield lower_is_better(f"{name}: {key}", found[key], noise + good, noise + fair, "{:.1f}%", meaning)
    if topics := found["topics"]:
        real, made = np.sum(list(topics.values()), axis=0) - len(topics) / 2
        grade: Grade = "good" if made >= 0.7 * real else "fair" if made >= 0.35 * real else "poor"
        meaning = (
            f"How well these texts teach a model to guess {in_words(list(topics))}, as a share of what real ones do."
        )
        yield Finding(f"{name}: topic", f"{max(0, made / real):.0%}", grade, "from 70%", meaning)


def reads_alike(figures: Mapping[str, Mapping[str, Any]]) -> Section:
    findings = {name: list(_findings(name, found)) for name, found in figures.items()}
    poor = [name for name, own in findings.items() if any(each.grade == "poor" for each in own)]
    answers: dict[Grade, str] = {
        "good": "Their text has the real words and lengths.",
        "fair": "Their text is somewhat like the real text.",
        "poor": "Their text is not like the real text.",
    }
    step = (
        f"Do not search or learn from {in_words(poor)}. Text is learned from what five people wrote, so fit on more "
        f"people, and without {option('epsilon')}."
    )
    return Section("Text?", answers, [each for own in findings.values() for each in own], step * bool(poor))


def quoted(figures: Mapping[str, Mapping[str, Any]]) -> Iterator[Finding]:
    meaning = f"Texts with {PASSAGE} words in a row that one fitted person alone wrote, beyond chance."
    for name, found in figures.items():
        if found["quoting"] is not None:
            step = f"Real passages come back in {name!r}: remove that column, or have it made up."
            yield lower_is_better(f"{name}: quoting", max(0, found["quoting"]), 2, 5, "{:.1f}%", meaning, step)
