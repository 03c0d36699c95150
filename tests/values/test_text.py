"""Free text and long-tailed labels, in the synthesizer, its export and the report."""

import json
import re
import warnings
from random import Random

import numpy as np
import pandas as pd
import pytest

import sdv_tabddpm
from helpers import Fitted, metadata_for, rng
from sdv_tabddpm.evaluation import evaluate
from sdv_tabddpm.table.crowd import Crowd
from sdv_tabddpm.values.columns import TableValues
from tabddpm_onnx.core.values.makers import maker_of
from tabddpm_onnx.core.values.text import without_lone_brackets

pytestmark = pytest.mark.xdist_group("text")
QUICK = {"train_steps": 5, "layers": [16], "timesteps": 4, "find_rules": False, "seed": 0, "quiet": True}
ABOUT = {"baggage": ["suitcase", "bag", "luggage"], "delay": ["flight", "departure", "connection"]}
STOCK, LONE = "No comment.", "quixotic zeppelin"
ENDS = ["and nobody told us why", "so we want our money back", "for the second time this year", "at the airport"]


def complaints(rows=600, seed=0):
    random = rng(seed)
    kinds = random.choice(list(ABOUT), rows)

    def text(kind):
        start = (
            f"{random.choice(['Our', 'My', 'The'])} {random.choice(ABOUT[kind])} was {random.choice(['late', 'lost'])}"
        )
        end = f" Call Margaret Smith on 0171 555{random.integers(1000, 9999)}." * (random.random() < 0.3)
        return f"{start} {' '.join(random.choice(ENDS, random.integers(1, 5)))} in week {random.integers(1, 53)}.{end}"

    texts = [STOCK if random.random() < 0.2 else text(kind) for kind in kinds]
    texts[:3] = [f"My {LONE} was lost."] * 3
    jobs = [
        " ".join(random.choice(["senior", "night", "field", "lead", "head", "deputy", "sales", "plant", "data"], 3))
        + " clerk"
        for _ in kinds
    ]
    jobs = np.where(random.random(rows) < 0.3, random.choice(["teacher", "nurse"], rows), jobs)
    return pd.DataFrame({"kind": kinds, "stars": random.integers(1, 6, rows), "text": texts, "job": jobs})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    real = complaints()
    model = sdv_tabddpm.fit(
        real, type={"text": "sentence", "job": "word"}, person=False, **QUICK | {"train_steps": 100}
    )
    return Fitted(real, model, tmp_path_factory.mktemp("text"))


def suits(rows):
    typed = rows[rows["text"] != STOCK]
    own, other = (
        np.mean([any(word in text for word in ABOUT[kind]) for kind, text in zip(kinds, typed["text"], strict=True)])
        for kinds in (typed["kind"], typed["kind"].map({"baggage": "delay", "delay": "baggage"}))
    )
    return own - other


def test_text_has_the_real_words_and_lengths_and_suits_its_row(fitted, side):
    rows, real = fitted.sample(side, 600), fitted.real
    assert suits(rows) > 0.7
    assert (rows["text"] == STOCK).mean() == pytest.approx(0.2, abs=0.08)
    made, written = (each["text"][each["text"] != STOCK] for each in (rows, real))
    assert made.str.len().median() == pytest.approx(written.str.len().median(), rel=0.15)
    assert made.str.findall(r"\b[a-z]+").explode().isin(set(written.str.findall(r"\b[a-z]+").explode())).mean() > 0.97


def test_a_text_that_goes_on_keeps_to_known_phrases(fitted):
    assert not fitted.sample("export", 600)["text"].str.contains(r"Call [a-z]").any()


def test_names_numbers_and_rare_words_are_in_no_row_and_no_file(fitted, side):
    rows = fitted.sample(side, 600)
    fitted.synthesizer.save(fitted.folder / "model.pkl")
    kept = rows.to_csv().encode() + fitted.path.read_bytes() + (fitted.folder / "model.pkl").read_bytes()
    assert not re.search(rb"quixotic|zeppelin|Margaret|0171 555", kept)
    assert rows["text"].str.contains(r"\d{4} \d{7}").any()


def test_common_labels_keep_their_shares_and_the_tail_its_form(fitted, side):
    jobs = fitted.sample(side, 600)["job"]
    assert jobs.isin(["teacher", "nurse"]).mean() == pytest.approx(0.3, abs=0.1)
    tail = jobs[~jobs.isin(["teacher", "nurse"])]
    assert tail.str.fullmatch("[a-z ]+").all()
    assert tail.str.endswith("clerk").mean() > 0.5
    assert tail.nunique() > len(tail) / 3


def test_text_suits_a_condition_and_a_given_text_stays(fitted, side):
    assert suits(fitted.given(side, {"kind": "baggage"}, 100)) > 0.7
    rows = fitted.real[3:43].reset_index(drop=True)
    filled = fitted.impute(side, rows.assign(text=rows["text"].mask(rows.index >= 10)))
    assert filled["text"][:10].tolist() == rows["text"][:10].tolist()
    assert filled["text"].dropna().str.contains(" ").all()


def test_a_seed_gives_the_same_text_however_the_rows_are_cut(fitted):
    whole = fitted.sampler.sample(50, seed=3)["text"]
    assert whole.tolist() == pd.concat(fitted.sampler.stream(50, seed=3, chunk_rows=7))["text"].tolist()


def written(texts, count=300, **labels):
    """A maker's texts, for the first rows."""
    table = pd.DataFrame({"note": texts, **labels})
    sdtypes = {"note": "sentence"} | dict.fromkeys(labels, "categorical")
    maker = maker_of(TableValues(table, sdtypes, Crowd.of(len(table))).maker("note", is_detected=True))
    luck = Random(0).random
    return maker, pd.Series([maker.make(luck, row) for row in table[:count].to_dict("records")])


def test_text_leans_to_a_column_that_many_words_tell_a_little_and_to_no_other():
    random, syllables = rng(), [first + last for first in "bdfgklmnprst" for last in ("an", "el", "io", "us")]
    words = np.array([first + last for first in syllables for last in syllables[:20]])
    moods, is_glad = random.choice(["glad", "sad"], 3000), np.arange(len(words)) % 2 == 0
    shares = {mood: np.where(is_glad == (mood == "glad"), 1.25, 0.75) / len(words) for mood in ("glad", "sad")}
    texts = [" ".join(random.choice(words, 15, p=shares[mood])) for mood in moods]
    maker, made = written(texts, 600, mood=moods, shop=random.choice(list("abcd"), 3000))
    assert maker.reads == ["mood"]
    glad = made.map(lambda text: np.isin(text.split(), words[is_glad]).mean()).groupby(moods[:600]).mean()
    assert glad["glad"] - glad["sad"] == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("stop", [".", " ."])
def test_text_ends_where_a_real_sentence_does(stop):
    random, things = rng(), ["seat", "meal", "crew", "gate", "lounge", "queue"]
    parts = [[f"the {each}" for each in random.choice(things, random.integers(2, 12))] for _ in range(600)]
    _, made = written([f"I liked {' and also '.join(each)} very much{stop}" for each in parts])
    assert made.str.endswith(f"very much{stop}").mean() > 0.9


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fine (but [very] slow).", "Fine (but [very] slow)."),
        ("Fine (but slow.", "Fine but slow."),
        ('So) "good" a " fit', 'So "good" a fit'),
        ('A 24" screen :) ;-(', 'A 24" screen :) ;-('),
        ("up(down", "up down"),
    ],
)
def test_a_bracket_or_quote_comes_in_a_pair_or_not_at_all(text, expected):
    assert without_lone_brackets(text) == expected


def test_copies_of_one_text_are_no_evidence_of_a_lean():
    random, words = rng(), [first + last for first in "bdfgklmnprst" for last in ("an", "el", "io", "us", "ar", "em")]
    texts = np.repeat([" ".join(random.choice(words, 12)) for _ in range(150)], 4)
    assert written(texts, 1, shop=random.choice(list("abc"), 150).repeat(4))[0].reads == []


def test_texts_that_repeat_suit_their_rows_too():
    real = complaints(300).query("text != @STOCK").iloc[3:]
    real = real.loc[real.index.repeat(2)].reset_index(drop=True)
    _, made = written(real["text"], len(real), kind=real["kind"])
    assert suits(real.assign(text=made)) > 0.9
    assert made.nunique() == pytest.approx(real["text"].nunique(), rel=0.25)


def test_text_suits_what_its_person_has(tmp_path):
    real = complaints(900).drop(columns="job")
    real["customer_id"] = real["kind"].str[0] + (real.index % 100).astype(str)
    model = sdv_tabddpm.fit(real, type={"text": "sentence"}, person="customer_id", **QUICK | {"train_steps": 100})
    for rows in Fitted(real, model, tmp_path).both(400):
        assert rows.groupby("customer_id")["kind"].nunique().max() == 1
        assert suits(rows) > 0.7


@pytest.mark.parametrize("words", ["счёт пришёл поздно снова очень плохо", "το δέμα ήρθε αργά πάλι σπασμένο"])
def test_one_persons_words_are_not_kept_however_many_rows_have_them(words):
    random = rng()
    texts = [" ".join(random.choice(words.split(), 6)) for _ in range(200)] + ["мой секретный пароль тут опять"] * 50
    crowd = Crowd.of(250, (np.arange(250), np.arange(250).clip(max=200)))
    recipe = TableValues(pd.DataFrame({"note": texts}), {"note": "sentence"}, crowd).maker("note", is_detected=True)
    assert "секретный" not in json.dumps(recipe, ensure_ascii=False)
    maker, luck = maker_of(recipe), Random(0).random
    assert set(words.split()) <= {word for _ in range(50) for word in maker.make(luck, {}).split()}


def test_a_private_fit_reads_no_text():
    public = {"kind": list(ABOUT), "stars": [1, 5]}
    types = {"kind": "categorical", "stars": "numerical", "text": "sentence", "job": "word"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows = sdv_tabddpm.synthesize(complaints(), epsilon=5, public=public, type=types, rows=100, **QUICK)
    assert not re.search(f"suitcase|luggage|clerk|{STOCK}", rows.to_csv())


def report_on(rows):
    real = complaints(1000)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        metadata = metadata_for(real, {"text": "sentence", "job": "word"})
        return evaluate(real, rows, metadata, test=complaints(500, seed=2), person=False)


def test_the_report_tells_good_text_from_shuffled_text_and_shows_rows(tmp_path):
    fresh = complaints(1000, seed=1)
    (report := report_on(fresh.assign(job="<script>"))).save_html(tmp_path / "report.html")
    assert "Their text has the real words and lengths." in report.verdict
    examples = re.search(r'(?s)id="examples".*?</table>', (tmp_path / "report.html").read_text())[0]
    assert (examples.count("<tr>"), examples.count("&lt;script&gt;")) == (6, 5)
    assert (
        "Their text is not like the real text."
        in report_on(fresh.assign(text=rng().permutation(fresh["text"]))).verdict
    )


def test_the_report_finds_real_passages_and_then_shows_no_rows(tmp_path):
    (report := report_on(complaints(1000, seed=1).assign(text=complaints(1000)["text"] + " Thanks."))).save_html(
        tmp_path / "report.html"
    )
    assert "Real passages come back in 'text'" in report.verdict
    assert 'id="examples"' not in (tmp_path / "report.html").read_text()
