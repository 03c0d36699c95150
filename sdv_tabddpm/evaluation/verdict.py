"""Figures in plain words: what good is for each, and what they add up to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import betabinom, norm

from tabddpm_onnx.core.arguments import option

from .closeness import SMALL_TABLE, clone_noise, copy_limits
from .grading import NAMED, WORST_FIRST, Finding, Grade, Section, fit_longer, in_words, lower_is_better
from .texts import quoted, reads_alike
from .whole_verdict import stay_whole

COPIED_AUC = 0.4  # twins with opposite labels teach the detector the wrong answer
COPIED_VALUES = 10  # % of rows, from which a column is blamed
RETURNED_Z = 3.5  # chance takes one column in 4,000 so far
FALSE_ALARMS = 0.002  # among all the columns and combinations of a wide table
RETURNED_LONE = 2  # points. A curve lies where the real numbers do, and so meets a few more of them
ALWAYS = 0.95  # a detection that no want of people excuses
BLAMED, GIVEAWAY = 5, 0.01  # the most columns that are blamed for a difference, and the least AUC that one must cost
MEMBERSHIP = {
    "loss": ("Membership from the loss", "With the model's weights"),
    "many_rows": ("Membership from many rows", "Drawing as many rows as they like"),
    "speed": ("Membership from the speed model", "With the speed model's weights"),
    "lookup": ("Membership by lookup", "Counting how many of a row's numbers the export lists"),
    "contents": ("Membership from the export", "With the export's values, curves and categories"),
    "rows": ("Membership from the rows", "With the synthetic rows alone"),
}
# The shares of fitted people that are found: by chance, at the most for a good grade, and at the most for a fair one
# among few people and among many.
FOUND = {"at_10": (0.1, 0.15, (0.32, 0.25)), "at_1": (0.01, 0.02, (0.06, 0.05))}
FEW_AND_MANY = 600, 2_000
LUCKY_GUESSES = 0.005  # the chance of each, since an audit has a dozen figures


def giveaways(figures: Mapping[str, Any]) -> dict[str, float]:
    """The columns that the detector clearly leans on."""
    return {name: drop for name, drop in list(figures["giveaways"].items())[:BLAMED] if drop > GIVEAWAY}


def _against_differences(figures: Mapping[str, Any]) -> str:
    """A column that is wrong by itself was often taken for another type. Wrong relations want more training."""
    errors = figures["column_errors"]
    off = [
        name
        for name in sorted(errors, key=errors.get, reverse=True)
        if errors[name] > 2 * figures["noise"]["shape"] + 4
    ]
    if off:
        return (
            f"Compare the charts of {in_words(off[:BLAMED])}, which differ most. If a column was taken for the wrong "
            f"kind, correct it with {option('type')}. Otherwise: {fit_longer()}"
        )
    among = f", most in {in_words(list(blamed))}" if (blamed := giveaways(figures)) else ""
    return f"No column is far off by itself, so look at how they go together{among}. {fit_longer()}"


def _faithful(figures: Mapping[str, Any]) -> Section:
    meanings = {"shape": "each column's distribution", "trend": "the relation in each pair of columns"}
    times = 1.5 if figures["deviations"] else 1  # among few people, chance itself is known only roughly
    errors = [
        lower_is_better(
            name.title(), figures[name], times * floor + 1, times * floor + 4, "{:.1f}%",
            f"The mean error of {meanings[name]}. Chance alone gives about {floor:.1f}% with this many rows.",
        )
        for name, floor in figures["noise"].items()
    ]  # fmt: skip
    meaning = "How well boosted trees tell synthetic rows from real ones: 0.5 is a coin toss, and 1 is always."
    deviation = figures["deviations"].get("detection", 0)
    good, fair = max(0.6, min(0.8, 0.5 + 2 * deviation)), min(ALWAYS, 0.8 + deviation)
    detection = lower_is_better("Detection", figures["detection"], good, fair, "{:.2f}", meaning)
    if is_suspect := figures["detection"] < min(COPIED_AUC, 1 - good):
        meaning = "Far below a coin toss, which happens when synthetic rows are twins of real ones."
        detection = Finding("Detection", detection.value, "fair", f"{1 - good:.2f} to {good:.2f}", meaning)
    answers: dict[Grade, str] = {
        "good": "They are hard to tell from real rows.",
        "fair": "They resemble the real rows, with differences that can be found.",
        "poor": "They are easy to tell from real rows.",
    }
    if is_suspect:
        answers["fair"] = "They match the real rows suspiciously well."
    section = Section("Faithful?", answers, [detection, *errors])
    return replace(section, next_step=_against_differences(figures)) if section.grade == "poor" else section


def _sensible(rules: Sequence[Mapping[str, Any]]) -> Section:
    broken = [rule for rule in rules if rule["broken"]]
    columns = list(dict.fromkeys(name for rule in broken for name in rule["columns"]))
    meaning = "Rules of the real rows, such as sums and orders of dates, that clearly fewer synthetic rows keep."
    finding = Finding("Broken rules", f"{len(broken)} of {len(rules)}", "poor" if broken else "good", "none", meaning)
    answers: dict[Grade, str] = {
        "good": "They keep the rules that were found in the real rows.",
        "poor": f"They break {len(broken)} of the real rows' rules.",
    }
    step = (
        f"Check {in_words(columns)} before use: the broken rules are about those columns. Fit without "
        f"{option('find_rules', False)} and {option('recipe', 'paper')}, or work those columns out again afterwards."
    )
    return Section("Make sense?", answers, [finding], step * bool(broken))


def _useful(figures: Mapping[str, Any]) -> Section:
    answers: dict[Grade, str] = {
        "good": "They train a model as well as real rows do.",
        "fair": "They train a somewhat weaker model than real rows do.",
        "poor": "They train a much weaker model than real rows do.",
        "unknown": "Their use for training models was not measured.",
    }
    if not (found := figures["utility"]):
        finding = Finding(
            "Utility", "unknown", "unknown", "near real rows'", "Needs a target column and held-out rows."
        )
        return Section("Useful?", answers, [finding])
    gap, slack = found["real"] - found["synthetic"], 0.06 if figures["rows"]["real"] < SMALL_TABLE else 0.03
    slack = max(slack, figures["deviations"].get("utility", 0))
    grade: Grade = "good" if gap <= slack else "fair" if gap <= 3 * slack else "poor"
    meaning = (
        f"The {found['metric']} on held-out rows of CatBoost trained on synthetic rows to predict {found['target']}. "
        f"Trained on real rows it scores {found['real']:.3f}."
    )
    finding = Finding("Utility", f"{found['synthetic']:.3f}", grade, f"from {found['real'] - slack:.3f}", meaning)
    step = (
        f"Do not train a model of {found['target']!r} on these rows alone. See under Associations which of its links "
        f"were lost, and that no column it depends on is made up ({option('type')}). {fit_longer()}"
    )
    return Section("Useful?", answers, [finding], step * (grade == "poor"))


def _against_copying(figures: Mapping[str, Any]) -> str:
    """Rare labels come out of any fit, however short. Exact numbers and whole rows come out of one that memorises."""
    blamed = [name for name, excess in figures["copied_values"].items() if excess >= COPIED_VALUES]
    labels = [name for name in blamed if name in figures["categorical"]]
    numbers, steps = [name for name in blamed if name not in labels], []
    if labels:
        flags = option("type", dict.fromkeys(labels[:NAMED], "unknown"))
        steps.append(
            f"Rare real labels come out in {in_words(labels)}: fit without a low {option('min_count')}, "
            f"or have them made up with {flags}."
        )
    if numbers or not labels:
        cause = f"Exact real values come out in {in_words(numbers)}" if numbers else "No single column is to blame"
        steps.append(
            f"{cause}: fit with the default recipe. {option('recipe', 'paper')} copies rows if it trains long."
        )
    return " ".join(steps)


def _returned(name: str, found: Mapping[str, Mapping[str, float]], least: float, what: str, remedy: str) -> Finding:
    limit = max(RETURNED_Z, norm.isf(FALSE_ALARMS / len(found)))
    leaked = [each for each, figure in found.items() if figure["z"] > limit and figure["excess"] > least]
    value = f"{max(found[each]['excess'] for each in leaked):+.0f}%" if leaked else "by chance"
    meaning = f"How many more of the fitted people's {what} come back than of the held-out people's."
    step = f"Real values come back in {in_words(leaked[:BLAMED])}: {remedy}." * bool(leaked)
    return Finding(name, value, "poor" if leaked else "good", "by chance", meaning, step)


def _returns(figures: Mapping[str, Any]) -> list[Finding]:
    names = (
        "Real names and ids",
        figures["identifiers"],
        0,
        "names and ids",
        "remove those columns, or have them made up",
    )
    remedy = (
        f"fit without {option('person', False)}, a low {option('min_count')} and {option('recipe', 'paper')}. "
        f"If people have several rows, name their column with {option('person')}"
    )
    lone = "Lone values", figures["lone_values"], RETURNED_LONE, "values and combinations that nobody else has", remedy
    return [_returned(*each) for each in (names, lone) if each[1]]


def _private(figures: Mapping[str, Any]) -> Section:
    deviations = dict.fromkeys(("copying", "clones", "membership"), 0.0) | figures["deviations"]
    copying, clones = copy_limits(figures["rows"]["real"], deviations)
    membership = 0.5 + max(copy_limits(figures["rows"]["real"], {})[0] / 3, 2 * deviations["membership"])
    slack = 2 if figures["rows"]["real"] < SMALL_TABLE else 1  # in % of rows
    natural = figures["real_repeats"] if figures["copying"] is None else figures["held_out_exact_matches"]
    rows = figures["rows"]
    noise = clone_noise(rows["real"], rows["held_out"], rows["synthetic"]) if rows["held_out"] else 0
    noise = max(noise, deviations["clones"])
    is_rough = rows["held_out"] < max(100, rows["real"] / 20) or rows["synthetic"] < min(500, rows["real"] / 2)
    findings = [
        lower_is_better(
            "Copying", figures["copying"], copying, max(0.4, copying + deviations["copying"]), "{:.2f}",
            "How much nearer synthetic rows lie to training rows than to held-out ones: 0 is no nearer, 1 is a copy."
            + " With so few rows this is rough: hold out a fifth, and sample as many as were fitted on." * is_rough,
        ),
        lower_is_better(
            "Near-clones", figures["clones"], max(clones, 3 * noise), 5 * max(slack, noise), "{:.1f}%",
            "Rows that are all but identical to a training row, beyond those as near to as many held-out rows.",
        ),
        lower_is_better(
            "Exact matches", figures["exact_matches"], natural + slack, natural + 5 * slack, "{:.1f}%",
            f"Rows equal to a training row. Among real rows that happens to {natural:.1f}%.",
        ),
        lower_is_better(
            "Membership attack", figures["membership"], membership,
            max(0.65, membership + deviations["membership"]), "{:.2f}",
            "How well the distance to a synthetic row tells who was in the training rows: 0.5 is a coin toss.",
        ),
    ]  # fmt: skip
    answers: dict[Grade, str] = {
        "good": "They show no sign of copying real rows.",
        "fair": "They lie somewhat closer to the training rows than chance allows.",
        "poor": "They copy real rows. Do not share them as anonymous.",
        "unknown": "Whether they copy real rows cannot be known without held-out rows.",
    }
    steps = [_against_copying(figures)] if any(each.grade in ("fair", "poor") for each in findings) else []
    returns = [*_returns(figures), *quoted(figures["texts"])]
    steps = [*(each.next_step for each in returns), *steps]
    return Section("Not copies?", answers, findings + returns, " ".join(filter(None, steps)))


def _range(figure: Mapping[str, float], form: str = "{:.0%}") -> str:
    value, low, high = (form.format(figure[end]) for end in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _attack_grade(figure: Mapping[str, float], chance: float, good: float, fair: float, luck: float = 0) -> Grade:
    """A figure counts against the model only as far as its interval rules chance out, and only beyond `luck`."""
    if figure["value"] > max(good, luck) and figure["low"] > chance:
        return "poor" if figure["low"] > fair else "fair"
    return "good" if figure["high"] <= fair else "unknown"


def _luck(rate: float, members: int, others: int) -> float:
    """The most that guessing finds. Few held-out people set the attacker's bar roughly, which no resampling shows."""
    named = int(rate * others)
    return float(betabinom.isf(LUCKY_GUESSES, members, named + 1, others - named) / members)


def _membership(name: str, found: Mapping[str, Any], suspects: Mapping[str, Any]) -> Finding:
    (title, means), who, grades = MEMBERSHIP[name], suspects["unit"], []
    for key, (rate, good, limits) in FOUND.items():
        fair = float(np.interp(suspects["fitted"], FEW_AND_MANY, limits))
        grades.append(_attack_grade(found[key], rate, good, fair, _luck(rate, suspects["members"], suspects["others"])))
    meaning = (
        f"{means}, an attacker finds this share of the training {who} while wrongly naming 10% of other {who}. "
        f"Naming only 1% of those, they find {_range(found['at_1'], '{:.1%}')}. Guessing finds 10% and 1%."
    )
    return Finding(title, _range(found["at_10"]), min(grades, key=WORST_FIRST.index), "up to 15%, and 2%", meaning)


def _inference(name: str, found: Mapping[str, Any]) -> Finding:
    meaning = (
        f"From the other columns and the synthetic rows, an attacker guesses it for {found['members']['value']:.0%} of "
        f"the training rows and {found['control']['value']:.0%} of held-out rows. Only the difference is a leak."
    )
    grade = _attack_grade(found["excess"], 0, 0.05, 0.15)
    return Finding(f"Guessing {name!r}", _range(found["excess"], "{:+.0%}"), grade, "up to +5%", meaning)


def withstands(attacks: Mapping[str, Any]) -> Section:
    who = attacks["suspects"]["unit"]
    membership = {name: _membership(name, found, attacks["suspects"]) for name, found in attacks["membership"].items()}
    findings = [*membership.values(), *(_inference(name, found) for name, found in attacks["inference"].items())]
    answers: dict[Grade, str] = {
        "good": "No attack learned much about the real rows.",
        "fair": "An attack does somewhat better on the training rows than chance allows.",
        "poor": f"An attack learns about single training {who}.",
        "unknown": f"No attack clearly succeeded, but the {who} are too few to rule a leak out.",
    }
    section = Section("Withstands attacks?", answers, findings)
    leaking = [finding for finding in findings if finding.grade in ("fair", "poor")]
    if not leaking:
        return section
    is_only_the_file = all(
        finding in [membership.get(name) for name in MEMBERSHIP if name != "rows"] for finding in leaking
    )
    share = "Share the rows, and not the model's files." if is_only_the_file else "Do not share the rows as anonymous."
    step = (
        f"To leak less, leave out {option('person', False)} and {option('recipe', 'paper')}, and raise "
        f"{option('min_count')} or give {option('epsilon')}."
    )
    return replace(section, next_step=f"{share} {step}")


def copies_rows(figures: Mapping[str, Any]) -> bool:
    return _private(figures).grade == "poor"


def judge(figures: Mapping[str, Any]) -> list[Section]:
    sensible = [_sensible(figures["rules"])] if figures["rules"] else []
    attacked = [withstands(figures["attacks"])] if figures["attacks"] else []
    whole = [stay_whole(figures)] if figures["entities"] or figures["series"] else []
    text = [reads_alike(figures["texts"])] if figures["texts"] else []
    return [_faithful(figures), *whole, *sensible, *text, _useful(figures), _private(figures), *attacked]
