"""No name of the model's own reaches the user, and rules of related tables hold beside made-up nulls and calendars."""

import json

import numpy as np
import pandas as pd
import pytest

from helpers import Fitted, fit, rng
from shops import TINY, fit_tables, sample_tables, schema
from tabddpm_onnx import Sampler
from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.drawing.pipeline import flag_column
from tabddpm_onnx.core.rules.naming import in_users_words


def test_hidden_columns_of_any_kind_go_by_their_column():
    word = Column("cap#word", "cap", "category", {"name": "object"}, False, categories=["none"])
    columns = [flag_column("name"), flag_column("surname"), word]
    text = "surname#is_null follows from cap#word; name#is_null is False"
    assert in_users_words(text, columns) == "whether surname is null follows from the word in cap; name is given"


def test_a_made_up_null_is_put_in_words(tmp_path):
    operation = rng().choice(["transfer", "cash", "card"], 300)
    real = pd.DataFrame({"operation": operation, "account": np.where(operation == "transfer", "a@b.org", None)})
    fitted = Fitted(real, fit(real, {"account": "email"}, layers=[16], timesteps=4), tmp_path)
    text = "account is null exactly where operation is not 'transfer'"
    assert fitted.synthesizer.get_rules().to_numpy().tolist() == [[text, ["account", "operation"], 1]]
    assert fitted.sampler.info()["rules"] == [text]
    with pytest.raises(ValueError, match=f"on 'account' and 'operation' break a rule of the real data: {text}"):
        fitted.given("export", {"operation": "cash", "account": "c@d.org"}, 5)


def test_a_family_keeps_working_days_and_a_rule_between_a_count_and_a_made_up_null(tmp_path):
    people = pd.DataFrame(
        {"id": range(100), "email": ["a@b.org"] * 60 + [None] * 40, "age": rng().integers(90, size=100)}
    )
    placed = np.busday_offset("2022-01-03", rng(1).integers(400, size=600))
    orders = pd.DataFrame({"person": rng(2).integers(60, size=600), "placed": placed})
    orders["shipped"] = np.busday_offset(placed, rng(3).integers(1, 6, 600))
    orders["tag"] = rng(4).choice(["#family", "#work"], 600)
    orders["gift"] = np.where(orders["tag"] == "#family", rng(5).random(600), np.nan)
    real = {"people": people, "orders": orders.astype(dict.fromkeys(["placed", "shipped"], "datetime64[ns]"))}
    metadata = schema(real, {"people": "id"}, [("orders", "person", "people")], {"email": "email"})
    synthesizer = fit_tables(real, metadata, **TINY)
    fake, rules = sample_tables(synthesizer), synthesizer.get_rules()
    assert fake["people"]["id"].isin(fake["orders"]["person"]).equals(fake["people"]["email"].notna())
    assert (fake["orders"]["shipped"] > fake["orders"]["placed"]).all()
    assert min((fake["orders"][name].dt.weekday < 5).mean() for name in ("placed", "shipped")) > 0.97
    assert "whether email is null follows from number of orders" in set(rules["rule"])
    assert "gift is given exactly where tag is '#family'" in set(rules["rule"])
    synthesizer.export_onnx(tmp_path / "shop.onnx")
    for shown in (rules.to_json(), json.dumps(Sampler(tmp_path / "shop.onnx").info())):
        assert "#" not in shown.replace("'#family'", "").replace("'#work'", "")
