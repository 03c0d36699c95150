"""Generated related tables and sequences, with what someone who knows them would check."""

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from helpers import metadata_for, rng
from sdv_tabddpm import TabDDPMMultiTableSynthesizer, TabDDPMSequenceSynthesizer
from sdv_tabddpm.adapter.versions import TAKES_DICTS, as_sdv_takes, only_frame
from sdv_tabddpm.related.planning import Planner, Real
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.preparation import prepare
from tabddpm_onnx.core.families.keys import ForeignKey

TINY = {"layers": [16], "train_steps": 3, "timesteps": 4, "random_state": 0}


def schema(tables, keys, links, sdtypes=None):
    """`links` are (child, foreign key, parent)."""
    described = {}
    for name, frame in tables.items():
        ids = dict.fromkeys([keys.get(name), *(key for child, key, _ in links if child == name)], "id")
        described[name] = metadata_for(frame, ids | (sdtypes or {}), keys.get(name)).to_dict()["tables"]["table"]
    relationships = [
        {"child_table_name": child, "child_foreign_key": key}
        | {"parent_table_name": parent, "parent_primary_key": keys[parent]}
        for child, key, parent in links
    ]
    return Metadata.load_from_dict({"tables": described, "relationships": relationships})


def key_to(child, column, parent):
    return ForeignKey(child, (column,), parent, ("id",))


def planner_of(tables, links, kept=()):
    """`links` are (child, foreign key, parent). A parent's key is its `id`."""
    real = {}
    for name, frame in tables.items():
        kinds = {column: "category" if dtype.kind == "O" else "number" for column, dtype in frame.dtypes.items()}
        keys = frame.columns.intersection(["id", *(column for child, column, _ in links if child == name)])
        declared = {column: Declared("generated" if column in keys else kind) for column, kind in kinds.items()}
        prepared = prepare(frame.reset_index(drop=True), declared)
        real[name] = Real(prepared.plain, prepared.columns)
    return Planner(real, [key_to(*link) for link in links], kept)


def positions(counts):
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def shop(customers=150, seed=0):
    """Three levels, a reference table, a second parent, a one-to-one table, null keys and childless parents."""
    random = rng(seed)
    regions = pd.DataFrame({"code": ["N", "S", "W"], "tax": [0.1, 0.2, 0.15]})
    products = pd.DataFrame({"sku": np.arange(40) + 100, "price": random.integers(100, 9000, 40) / 100})
    people = pd.DataFrame(
        {
            "id": np.arange(customers),
            "region": random.choice(regions["code"], customers),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, customers), "D"),
            "is_firm": random.random(customers) < 0.3,
        }
    )
    firms = people.loc[people["is_firm"], ["id"]].reset_index(drop=True)
    firms["staff"] = random.integers(1, 50, len(firms))
    owner = np.repeat(people.index, random.poisson(np.where(people["is_firm"], 5, 1.5)))
    waits = pd.Series(random.integers(1, 60, len(owner))).groupby(owner).cumsum()
    orders = pd.DataFrame(
        {
            "number": np.arange(len(owner)),
            "customer": pd.Series(owner, dtype=float).mask(random.random(len(owner)) < 0.05),
            "placed": people["joined"].to_numpy()[owner] + pd.to_timedelta(waits, "D"),
        }
    )
    counts = random.integers(1, 4, len(orders))
    product = np.concatenate([random.choice(40, count, replace=False) for count in counts])
    lines = pd.DataFrame(
        {
            "order": np.repeat(orders.index, counts),
            "sku": product + 100,
            "price": products["price"].to_numpy()[product],
            "units": random.integers(1, 6, len(product)),
        }
    )
    orders["units"] = lines.groupby("order")["units"].sum()
    tables = {"regions": regions, "products": products, "customers": people, "firms": firms}
    tables |= {"orders": orders, "lines": lines}
    keys = {"regions": "code", "products": "sku", "customers": "id", "firms": "id", "orders": "number"}
    links = [("customers", "region", "regions"), ("firms", "id", "customers"), ("orders", "customer", "customers")]
    return tables, schema(tables, keys, [*links, ("lines", "order", "orders"), ("lines", "sku", "products")])


def league(matches=200, seed=0):
    """Two keys to one parent, two paths to one ancestor, and a score that counts the goals."""
    random = rng(seed)
    divisions = pd.DataFrame({"id": np.arange(4), "level": [1, 2, 3, 4]})
    teams = pd.DataFrame({"id": np.arange(40), "division": np.arange(40) % 4, "age": random.integers(5, 99, 40)})
    home = random.integers(0, 40, matches)
    games = pd.DataFrame(
        {"id": np.arange(matches), "home": home, "away": (home + 4 * random.integers(1, 10, matches)) % 40}
    )
    games["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 400, matches), "D")
    games["scored"], games["conceded"] = random.poisson(1.5, (2, matches))
    counts = (games["scored"] + games["conceded"]).to_numpy()
    match = np.repeat(games.index, counts)
    goals = pd.DataFrame({"match": match, "for_home": positions(counts) < games["scored"].to_numpy()[match]})
    goals = goals.assign(minute=random.integers(1, 91, len(goals))).sort_values(["match", "minute"], ignore_index=True)
    tables = {"divisions": divisions, "teams": teams, "matches": games, "goals": goals}
    links = [("teams", "division", "divisions"), ("matches", "home", "teams"), ("matches", "away", "teams")]
    return tables, schema(
        tables, dict.fromkeys(["divisions", "teams", "matches"], "id"), [*links, ("goals", "match", "matches")]
    )


def readings(meters=60, longest=8, seed=0):
    """Weekly sequences that wander round a level of their own. Their rows are shuffled."""
    random = rng(seed)
    counts = random.integers(longest // 2, longest + 1, meters)
    meter, week = np.repeat(np.arange(meters), counts), positions(counts)
    is_large, noise = random.random(meters) < 0.4, random.normal(0, 1, len(meter))
    drift = pd.Series(noise).groupby(meter).transform(lambda each: each.ewm(alpha=0.2, adjust=True).mean())
    day = pd.Timestamp("2021-01-04") + pd.to_timedelta(7 * (random.integers(0, 50, meters)[meter] + week), "D")
    frame = pd.DataFrame(
        {
            "meter": [f"M{each:04}" for each in meter],
            "size": np.where(is_large, "large", "small")[meter],
            "day": day.strftime("%Y-%m-%d"),
            "use": ((50 + 30 * is_large + random.normal(0, 5, meters))[meter] + 5 * drift).round(1),
            "rooms": random.integers(1, 6, meters)[meter],
        }
    )
    sdtypes = {
        "meter": {"sdtype": "id", "regex_format": "M[0-9]{4}"},
        "day": {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"},
    }
    table = metadata_for(frame, sdtypes).to_dict()["tables"]["table"] | {
        "sequence_key": "meter",
        "sequence_index": "day",
    }
    return frame.sample(frac=1, random_state=0, ignore_index=True), Metadata.load_from_dict(
        {"tables": {"readings": table}}
    )


def fit_tables(tables, metadata, **options):
    synthesizer = TabDDPMMultiTableSynthesizer(metadata, verbose=False, **options)
    synthesizer.fit(tables)
    return synthesizer


def fit_sequences(frame, metadata, **options):
    synthesizer = TabDDPMSequenceSynthesizer(metadata, context_columns=["size", "rooms"], **options)
    synthesizer.fit(as_sdv_takes(frame, metadata))
    return synthesizer


def sequences(synthesizer, *arguments, **options):
    return only_frame((synthesizer.sample_sequences if TAKES_DICTS else synthesizer.sample)(*arguments, **options))


def check_integrity(tables, metadata):
    for name, table in metadata.tables.items():
        if table.primary_key:
            assert tables[name][table.primary_key].is_unique
            assert tables[name][table.primary_key].notna().all()
    for link in metadata.relationships:
        keys = tables[link["parent_table_name"]][link["parent_primary_key"]]
        assert tables[link["child_table_name"]][link["child_foreign_key"]].dropna().isin(keys).all()


def shop_sense(tables):
    """The share of rows that keep each of the shop's rules."""
    orders = tables["orders"].merge(tables["customers"], left_on="customer", right_on="id")
    lines = tables["lines"].merge(tables["products"], on="sku")
    units = tables["lines"].groupby("order")["units"].sum().reindex(tables["orders"]["number"], fill_value=0)
    return {
        "ordered after joining": (orders["placed"] > orders["joined"]).mean(),
        "orders in turn": (orders.groupby("id")["placed"].diff().dropna() > pd.Timedelta(0)).mean(),
        "the product's price": (lines["price_x"] == lines["price_y"]).mean(),
        "a product once": 1 - tables["lines"].duplicated(["order", "sku"]).mean(),
        "units add up": (units.to_numpy() == tables["orders"]["units"]).mean(),
        "firms are firms": (
            tables["customers"]["id"].isin(tables["firms"]["id"]) == tables["customers"]["is_firm"]
        ).mean(),
    }


def sample_tables(synthesizer, scale=1.0):
    return (synthesizer.sample_scale if TAKES_DICTS else synthesizer.sample)(scale)
