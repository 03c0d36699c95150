"""Figures in plain words: what good is for each, and what they add up to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from tabddpm_onnx.core.arguments import option

from ..table.crowd import COMMON
from .closeness import SMALL_TABLE, clone_noise, copy_limits

Grade = Literal["good", "fair", "poor", "unknown"]
WORST_FIRST: tuple[Grade, ...] = ("poor", "fair", "unknown", "good")
NEEDS_TEST = "Cannot be known without held-out rows: real rows that the synthesizer never saw."
COPIED_AUC = 0.4  # twins with opposite labels teach the detector the wrong answer
COPIED_VALUES = 10  # % of rows, from which a column is blamed
RETURNED_Z = 3.5  # chance takes one column in 4,000 so far
NAMED = 30  # columns in a sentence
BLAMED, GIVEAWAY = 5, 0.01  # the most columns that are blamed for a difference, and the least AUC that one must cost
MEMBERSHIP = {
    "loss": ("Membership from the loss", "With the model's weights"),
    "lookup": ("Membership by lookup", "Counting how many of a row's numbers the export lists"),
    "contents": ("Membership from the export", "With the export's values, curves and categories"),
    "rows": ("Membership from the rows", "With the synthetic rows alone"),
}


@dataclass(frozen=True)
class Finding:
    name: str
    value: str
    grade: Grade
    good: str
    meaning: str
    next_step: str = ""  # if it is poor, and in no section


@dataclass(frozen=True)
class Section:
    question: str
    answers: Mapping[Grade, str]
    findings: list[Finding]
    next_step: str = ""

    @property
    def grade(self) -> Grade:
        return min((finding.grade for finding in self.findings), key=WORST_FIRST.index)

    @property
    def answer(self) -> str:
        return self.answers[self.grade]


def _listed(names: Sequence[str]) -> str:
    words = [*map(repr, names[:NAMED]), *[f"{len(names) - NAMED} more"] * (len(names) > NAMED)]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def lower_is_better(
    name: str, value: float | None, good: float, fair: float, form: str, meaning: str, if_poor: str = ""
) -> Finding:
    target = f"up to {form.format(good)}"
    if value is None:
        return Finding(name, "unknown", "unknown", target, NEEDS_TEST)
    grade: Grade = "good" if value <= good else "fair" if value <= fair else "poor"
    return Finding(name, form.format(value), grade, target, meaning, if_poor * (grade == "poor"))


def fit_longer() -> str:
    limits = f"{option('train_steps')}, {option('epochs')} and {option('layers')}"
    return (
        f"Fit again without {limits}, or with a larger {option('max_fit_seconds')}, and on more real rows if you can."
    )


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
            f"Compare the charts of {_listed(off[:BLAMED])}, which differ most. If a column was taken for the wrong "
            f"kind, correct it with {option('type')}. Otherwise: {fit_longer()}"
        )
    among = f", most in {_listed(list(blamed))}" if (blamed := giveaways(figures)) else ""
    return f"No column is far off by itself, so look at how they go together{among}. {fit_longer()}"


def _faithful(figures: Mapping[str, Any]) -> Section:
    meanings = {"shape": "each column's distribution", "trend": "the relation in each pair of columns"}
    errors = [
        lower_is_better(
            name.title(), figures[name], floor + 1, floor + 4, "{:.1f}%",
            f"The mean error of {meanings[name]}. Chance alone gives about {floor:.1f}% with this many rows.",
        )
        for name, floor in figures["noise"].items()
    ]  # fmt: skip
    meaning = "How well boosted trees tell synthetic rows from real ones: 0.5 is a coin toss, and 1 is always."
    detection = lower_is_better("Detection", figures["detection"], 0.6, 0.8, "{:.2f}", meaning)
    if figures["detection"] < COPIED_AUC:
        meaning = "Far below a coin toss, which happens when synthetic rows are twins of real ones."
        detection = Finding("Detection", detection.value, "fair", "0.40 to 0.60", meaning)
    answers: dict[Grade, str] = {
        "good": "They are hard to tell from real rows.",
        "fair": "They resemble the real rows, with differences that can be found.",
        "poor": "They are easy to tell from real rows.",
    }
    if figures["detection"] < COPIED_AUC:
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
        f"Check {_listed(columns)} before use: the broken rules are about those columns. Fit without "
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


def _long_fits() -> str:
    return f"{option('epochs')}, {option('train_steps')} and {option('recipe', 'paper')}"


def _against_copying(figures: Mapping[str, Any]) -> str:
    """Rare labels come out of any fit, however short. Exact numbers and whole rows come out of one that is too long."""
    blamed = [name for name, excess in figures["copied_values"].items() if excess >= COPIED_VALUES]
    labels = [name for name in blamed if name in figures["categorical"]]
    numbers, steps = [name for name in blamed if name not in labels], []
    if labels:
        flags = option("type", dict.fromkeys(labels[:NAMED], "unknown"))
        steps.append(
            f"Rare real labels come out in {_listed(labels)}: have them made up with {flags}, "
            f"or hide them with {option('min_count', COMMON)}."
        )
    if numbers or not labels:
        cause = f"Exact real values come out in {_listed(numbers)}" if numbers else "No single column is to blame"
        steps.append(
            f"{cause}: leave out {_long_fits()}, which turn off the stop against "
            f"copying. If the fit had none of them, shorten it with a small {option('train_steps')}."
        )
    return " ".join(steps)


def _identifiers(found: Mapping[str, Mapping[str, float]]) -> Finding:
    leaked = [name for name, each in found.items() if each["z"] > RETURNED_Z]
    excess = max(found[name]["excess"] for name in leaked or found)
    meaning = "How many more of the training rows' names and ids come back than of the held-out rows'."
    step = f"Real values come back in {_listed(leaked)}: remove those columns, or have them made up." * bool(leaked)
    return Finding("Real names and ids", f"{excess:+.0f}%", "poor" if leaked else "good", "by chance", meaning, step)


def _private(figures: Mapping[str, Any]) -> Section:
    copying, clones = copy_limits(figures["rows"]["real"])
    slack = 2 if figures["rows"]["real"] < SMALL_TABLE else 1  # in % of rows
    natural = figures["real_repeats"] if figures["copying"] is None else figures["held_out_exact_matches"]
    rows = figures["rows"]
    noise = clone_noise(rows["real"], rows["held_out"], rows["synthetic"]) if rows["held_out"] else 0
    is_rough = rows["held_out"] < max(100, rows["real"] / 20) or rows["synthetic"] < min(500, rows["real"] / 2)
    findings = [
        lower_is_better(
            "Copying", figures["copying"], copying, 0.4, "{:.2f}",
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
            "Membership attack", figures["membership"], 0.5 + copying / 3, 0.65, "{:.2f}",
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
    if figures["identifiers"]:
        findings.append(identifiers := _identifiers(figures["identifiers"]))
        steps.insert(0, identifiers.next_step)
    return Section("Not copies?", answers, findings, " ".join(filter(None, steps)))


def _range(figure: Mapping[str, float], form: str = "{:.0%}") -> str:
    value, low, high = (form.format(figure[end]) for end in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def _attack_grade(figure: Mapping[str, float], chance: float, good: float, fair: float) -> Grade:
    """A figure counts against the model only as far as its interval rules chance out."""
    if figure["low"] > fair:
        return "poor"
    if figure["value"] > good and figure["low"] > chance:
        return "fair"
    return "good" if figure["high"] <= fair else "unknown"


def _membership(name: str, found: Mapping[str, Any]) -> Finding:
    title, means = MEMBERSHIP[name]
    grade = _attack_grade(found["at_10"], 0.1, 0.15, 0.25)
    meaning = (
        f"{means}, an attacker finds this share of the training rows while wrongly naming 10% of other rows. "
        f"Naming only 1% of those, they find {_range(found['at_1'], '{:.1%}')}. Guessing finds 10% and 1%."
    )
    return Finding(title, _range(found["at_10"]), "poor" if found["at_1"]["low"] > 0.1 else grade, "up to 15%", meaning)


def _inference(name: str, found: Mapping[str, Any]) -> Finding:
    meaning = (
        f"From the other columns and the synthetic rows, an attacker guesses it for {found['members']['value']:.0%} of "
        f"the training rows and {found['control']['value']:.0%} of held-out rows. Only the difference is a leak."
    )
    grade = _attack_grade(found["excess"], 0, 0.05, 0.15)
    return Finding(f"Guessing {name!r}", _range(found["excess"], "{:+.0%}"), grade, "up to +5%", meaning)


def withstands(attacks: Mapping[str, Any]) -> Section:
    membership = {name: _membership(name, found) for name, found in attacks["membership"].items()}
    findings = [*membership.values(), *(_inference(name, found) for name, found in attacks["inference"].items())]
    answers: dict[Grade, str] = {
        "good": "No attack learned much about the real rows.",
        "fair": "An attack does somewhat better on the training rows than chance allows.",
        "poor": "An attack learns about single training rows.",
        "unknown": "No attack clearly succeeded, but the rows are too few to rule a leak out.",
    }
    section = Section("Withstands attacks?", answers, findings)
    leaking = [finding for finding in findings if finding.grade in ("fair", "poor")]
    if not leaking:
        return section
    is_only_the_file = all(
        finding in [membership.get(name) for name in MEMBERSHIP if name != "rows"] for finding in leaking
    )
    share = "Share the rows, and not the model's files." if is_only_the_file else "Do not share the rows as anonymous."
    step = f"To leak less, leave out {_long_fits()}, and give {option('min_count')} or {option('epsilon')}."
    return replace(section, next_step=f"{share} {step}")


def judge(figures: Mapping[str, Any]) -> list[Section]:
    sensible = [_sensible(figures["rules"])] if figures["rules"] else []
    attacked = [withstands(figures["attacks"])] if figures["attacks"] else []
    return [_faithful(figures), *sensible, _useful(figures), _private(figures), *attacked]
