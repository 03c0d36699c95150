"""Write the made-up files that the manual's walk-throughs start from: invoices.csv and shop.db."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
from faker import Faker

CUSTOMERS = 300
PRICES = {"Kettle": 24.99, "Toaster": 39.50, "Blender": 64.00, "Mixer": 189.00}
SCHEMA = """
DROP TABLE IF EXISTS orders;
DROP TABLE IF EXISTS customers;
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, segment TEXT NOT NULL, joined DATE NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers (id), ordered DATE NOT NULL,
    shipped DATE NOT NULL, product TEXT NOT NULL, price REAL NOT NULL, quantity INTEGER NOT NULL, total REAL NOT NULL
);
"""

random, faker = np.random.default_rng(0), Faker()
faker.seed_instance(0)

customers = pd.DataFrame({"id": range(1, CUSTOMERS + 1), "name": [faker.name() for _ in range(CUSTOMERS)]})
customers["segment"] = random.choice(["Home", "Trade"], CUSTOMERS, p=[0.7, 0.3])
customers["joined"] = random.choice(pd.date_range("2022-01-01", "2023-12-31"), CUSTOMERS)

buyers = customers.loc[customers.index.repeat(random.poisson(np.where(customers["segment"] == "Trade", 7, 2)))]
orders = pd.DataFrame({"customer_id": buyers["id"].to_numpy()})
orders["ordered"] = np.busday_offset(
    buyers["joined"].to_numpy("M8[D]"), random.integers(0, 250, len(orders)), "forward"
)
orders["shipped"] = orders["ordered"] + pd.to_timedelta(random.integers(1, 6, len(orders)), "D")
orders["product"] = random.choice(list(PRICES), len(orders), p=[0.4, 0.3, 0.2, 0.1])
orders["price"] = orders["product"].map(PRICES)
orders["quantity"] = 1 + random.poisson(np.where(buyers["segment"] == "Trade", 8, 0.5))
orders["total"] = (orders["price"] * orders["quantity"]).round(2)
orders = orders.sort_values("ordered", ignore_index=True)
orders.insert(0, "id", orders.index + 1)

with closing(sqlite3.connect("shop.db")) as database:
    database.executescript(SCHEMA)
    customers.astype({"joined": str}).to_sql("customers", database, if_exists="append", index=False)
    orders.astype({"ordered": str, "shipped": str}).to_sql("orders", database, if_exists="append", index=False)

# The same sales, as an accounting program would export them.
sales = orders.merge(customers, left_on="customer_id", right_on="id", suffixes=("", "_of_customer"))
invoices = {
    "Invoice": sales["id"].map("INV-{:05}".format),
    "Customer name": sales["name"],
    "Segment": sales["segment"],
    "Ordered": sales["ordered"].dt.strftime("%d/%m/%Y"),
    "Shipped": sales["shipped"].dt.strftime("%d/%m/%Y"),
    "Product": sales["product"],
    "Price": sales["price"].map("${:,.2f}".format),
    "Quantity": sales["quantity"],
    "Total": sales["total"].map("${:,.2f}".format),
}
pd.DataFrame(invoices).to_csv("invoices.csv", index=False)
