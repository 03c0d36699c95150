"""Small generated tables, each with the rules that its owner would expect of every row."""

import numpy as np
import pandas as pd


def near(left, right, within=0.0101):
    return (left - right).abs() <= within


def days(counts):
    return pd.to_timedelta(counts, "D")


def invoices(count=400, seed=0):
    random = np.random.default_rng(seed)
    prices = (np.random.default_rng(0).integers(3, 90, 15) + 0.99).round(2)
    product, region = random.integers(15, size=count), random.choice(["north", "south", "west"], count)
    rows = pd.DataFrame(
        {
            "issued": random.choice(pd.bdate_range("2021-01-01", "2023-12-31"), count),
            "product": [f"P{each}" for each in product],
            "region": region,
            "price": prices[product],
            "count": random.integers(1, 40, count),
            "discount": random.choice([0, 0, 0.1, 0.25], count),
            "shipping": random.uniform(3, 20, count).round(2),
            "status": random.choice(["paid", "open"], count, p=[0.7, 0.3]),
        }
    )
    rates = {"north": 0.0825, "south": 0.06, "west": 0.1}
    rows["net"] = (rows["price"] * rows["count"] * (1 - rows["discount"])).round(2)
    rows["tax"] = (rows["net"] * rows["region"].map(rates)).round(2)
    rows["total"] = (rows["net"] + rows["tax"] + rows["shipping"]).round(2)
    rows["due"] = rows["issued"] + days(30)
    rows["paid"] = (rows["issued"] + days(random.integers(0, 60, count))).where(rows["status"] == "paid")
    rows["month"] = rows["issued"].dt.month_name()
    return rows, {
        "business days": lambda r: r["issued"].dt.dayofweek < 5,
        "list price": lambda r: near(r["price"], prices[r["product"].str[1:].astype(int)], 1e-9),
        "net": lambda r: near(r["net"], r["price"] * r["count"] * (1 - r["discount"])),
        "tax": lambda r: near(r["tax"], r["net"] * r["region"].map(rates)),
        "total": lambda r: near(r["total"], r["net"] + r["tax"] + r["shipping"], 1e-6),
        "due": lambda r: r["due"] == r["issued"] + days(30),
        "paid or open": lambda r: r["paid"].isna() == (r["status"] == "open"),
        "paid later": lambda r: r["paid"].isna() | (r["paid"] - r["issued"]).dt.days.between(0, 60),
        "month": lambda r: r["month"] == r["issued"].dt.month_name(),
    }


def whole_years(start, end):
    return end.dt.year - start.dt.year - (end.dt.strftime("%m%d") < start.dt.strftime("%m%d"))


def staff(count=300, seed=0):
    random = np.random.default_rng(seed)
    born = pd.Series(pd.Timestamp("1960-01-01") + days(random.integers(0, 12_000, count)))
    rows = pd.DataFrame({"born": born, "hired": born + days(random.integers(6_600, 14_000, count))})
    rows["age"] = whole_years(rows["born"], rows["hired"])
    rows["last pay"] = pd.Timestamp("2000-01-01") + days(random.integers(0, 9000, count)) + pd.offsets.MonthEnd(0)
    rows["salary"] = random.lognormal(10.8, 0.4, count).round(-2).astype(int)
    rows["monthly"] = (rows["salary"] / 12).round(2)
    rows["band"] = np.array(["low", "mid", "top"])[np.digitize(rows["salary"], [40_000, 60_000])]
    rows["bonus"] = (rows["salary"] * random.uniform(0, 0.2, count)).round()
    rows["hours"] = (random.uniform(10, 60, count) * 4).round() / 4
    return rows, {
        "age": lambda r: r["age"] == whole_years(r["born"], r["hired"]),
        "month end": lambda r: r["last pay"].dt.is_month_end,
        "round salary": lambda r: r["salary"] % 100 == 0,
        "monthly": lambda r: near(r["monthly"], r["salary"] / 12),
        "band": lambda r: (r["band"] == "top") == (r["salary"] >= 60_000),
        "bonus": lambda r: r["bonus"] <= 0.202 * r["salary"],
        "quarter hours": lambda r: r["hours"] % 0.25 == 0,
    }


def trips(count=600, seed=0):
    random = np.random.default_rng(seed)
    miles = np.random.default_rng(0).integers(80, 900, (5, 5))
    origin, end = random.integers(5, size=(2, count))
    day = random.choice(pd.date_range("2023-01-01", "2023-12-31"), count)
    leaves = pd.Series(day + pd.to_timedelta(random.integers(6 * 12, 20 * 12, count) * 5, "min"))
    rows = pd.DataFrame({"from": np.array(list("ABCDE"))[origin], "to": np.array(list("ABCDE"))[end]})
    rows["miles"], rows["leaves"] = miles[origin, end], leaves.dt.tz_localize("Europe/Paris")
    rows["minutes"] = (rows["miles"] / 8 + random.integers(20, 60, count)).astype(int)
    rows["arrives"] = rows["leaves"] + pd.to_timedelta(rows["minutes"], "min")
    rows["clock"] = leaves.dt.hour * 100 + leaves.dt.minute
    rows["seats"] = random.integers(50, 400, count)
    rows["sold"] = (rows["seats"] * random.beta(5, 2, count)).astype(int)
    rows["fare"] = random.integers(30, 900, count) + 0.99
    return rows, {
        "miles": lambda r: r["miles"] == miles[r["from"].map("ABCDE".index), r["to"].map("ABCDE".index)],
        "daytime": lambda r: r["leaves"].dt.hour.between(6, 19),
        "five minutes": lambda r: r["leaves"].dt.minute % 5 == 0,
        "duration": lambda r: (r["arrives"] - r["leaves"]).dt.total_seconds() == 60 * r["minutes"],
        "clock": lambda r: r["clock"] == r["leaves"].dt.hour * 100 + r["leaves"].dt.minute,
        "not oversold": lambda r: r["sold"] <= r["seats"],
        "ends in 99": lambda r: near(r["fare"] % 1, 0.99, 1e-6),
    }


def stays(count=300, seed=0):
    random = np.random.default_rng(seed)
    arrives = pd.Series(pd.Timestamp("2022-01-01") + days(random.integers(0, 700, count)))
    rows = pd.DataFrame({"booked": arrives - days(random.exponential(60, count).round()), "arrives": arrives})
    rows["leaves"] = arrives + days(random.integers(1, 12, count))
    rows["adults"], rows["children"] = random.integers(1, 4, count), random.integers(0, 3, count)
    rows["guests"] = rows["adults"] + rows["children"]
    rows["rate"] = random.uniform(60, 300, count).round(2)
    rows["extras"] = random.exponential(40, count).round(2) * (random.random(count) < 0.6)
    rows["gross"] = (rows["rate"] * (rows["leaves"] - arrives).dt.days + rows["extras"]).round(2)
    rows["voucher"] = np.where(random.random(count) < 0.3, random.uniform(5, 50, count).round(2), np.nan)
    rows["net"] = (rows["gross"] - rows["voucher"].fillna(0)).round(2)
    rows.loc[:2, "net"] += 100  # slips of the pen
    return rows, {
        "booked first": lambda r: r["booked"] <= r["arrives"],
        "a night at least": lambda r: (r["leaves"] - r["arrives"]).dt.days.between(1, 11),
        "guests": lambda r: r["guests"] == r["adults"] + r["children"],
        "gross": lambda r: near(r["gross"], r["rate"] * (r["leaves"] - r["arrives"]).dt.days + r["extras"]),
        "net": lambda r: near(r["net"], r["gross"] - r["voucher"].fillna(0)),
    }


BUSINESSES = {table.__name__: table for table in (invoices, staff, trips, stays)}
