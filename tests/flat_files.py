"""Flat exports in which people and things repeat."""

import numpy as np
import pandas as pd

from helpers import rng

COLOURS, SHAPES = ("Red", "Blue", "Green", "Black", "White", "Amber"), ("mug", "bowl", "vase", "jug", "plate")


def days(count, random, span=700):
    return pd.Timestamp("2022-01-03") + pd.to_timedelta(random.integers(0, span, count), "D")


def sales(customers=60, seed=0):
    """Lines of invoices, by date. An invoice that starts with R takes goods back."""
    random = rng(seed)
    people = pd.DataFrame({"customer_id": [f"K{n}" for n in 4000 + 7 * np.arange(customers)]})
    people["region"] = random.choice(["north", "south", "west"], customers)
    people["born"] = days(customers, random, 15_000) - pd.Timedelta(days=22_000)
    invoices = people.loc[people.index.repeat(random.integers(1, 6, customers))].reset_index(drop=True)
    invoices["sold"] = days(len(invoices), random) + pd.to_timedelta(random.integers(540, 1020, len(invoices)), "min")
    invoices = invoices.sort_values("sold", ignore_index=True)
    is_return = random.random(len(invoices)) < 0.2
    invoices["invoice_no"] = [f"{'R' * int(back)}{70000 + 3 * n}" for n, back in enumerate(is_return)]
    products = pd.DataFrame({"product": [f"{colour} {shape}" for colour in COLOURS for shape in SHAPES]})
    products["product_id"], products["price"] = 300 + 11 * np.arange(30), random.integers(100, 5000, 30) / 100
    lines = invoices.loc[invoices.index.repeat(random.integers(1, 8, len(invoices)))].reset_index(drop=True)
    lines = lines.join(products.take(random.integers(0, 30, len(lines))).reset_index(drop=True))
    lines["price"] = lines["price"].where(random.random(len(lines)) < 0.85, (lines["price"] * 0.9).round(2))
    lines["quantity"] = random.integers(1, 40, len(lines)) * np.where(lines["invoice_no"].str[0] == "R", -1, 1)
    lines["shipped"] = lines["sold"].dt.ceil("D") + pd.to_timedelta(random.integers(0, 9, len(lines)), "D")
    return lines


def visits(patients=120, seed=0):
    """Shuffled, and without an id."""
    random = rng(seed)
    people = pd.DataFrame({"born": days(patients, random, 20_000) - pd.Timedelta(days=22_000)})
    people["district"] = random.choice([f"D{n}" for n in range(12)], patients)
    people["income"] = random.integers(15_000, 90_000, patients)
    rows = people.take(random.integers(0, patients, 6 * patients)).reset_index(drop=True)
    return rows.assign(pulse=random.integers(50, 110, len(rows)))


def statements(accounts=40, seed=0):
    """A day's entries are listed in another order than their balance has them. Each account pays its own rent."""
    random, rows = rng(seed), []
    for account in range(accounts):
        balance, rent = 20_000.0, float(random.integers(300, 900))
        for day in sorted(days(16, random, 25)):
            kind = random.choice(["in", "out", "rent"])
            amount = rent if kind == "rent" else int(random.integers(100, 90_000)) / 100
            balance = round(balance + (amount if kind == "in" else -amount), 2)
            payee = f"P{8000 + account}" if kind == "rent" else None
            rows.append((5000 + 13 * account, day, kind, amount, balance, payee))
    rows = pd.DataFrame(rows, columns=["account_id", "day", "kind", "amount", "balance", "payee_id"])
    return rows.sample(frac=1, random_state=seed).sort_values("day", kind="stable", ignore_index=True)


def readings(moments, seed=0):
    return pd.DataFrame({"at": moments, "level": (50 + rng(seed).normal(size=len(moments)).cumsum()).round(1)})
