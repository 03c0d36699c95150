"""`min_count` keeps rare categories and extreme numbers out of the rows and the export."""

import numpy as np
import pandas as pd
from sdv import cag

from helpers import Fitted, fit, rng


def test_rare_categories_and_extremes_reach_neither_rows_nor_file(tmp_path):
    frame = pd.DataFrame(
        {
            "illness": pd.Categorical(["Kuru"] * 2 + ["Flu", "Cold"] * 149),
            "wealth": [987654321.0, 1.0, 2.0, -123456789.0, *rng().normal(size=296).round(2)],
            "born": pd.to_datetime(["1901-02-03"] + [f"19{50 + index % 40}-01-01" for index in range(299)]),
            "town": ["Lyon", "Bonn"] * 149 + ["Lyon", "Tiny"],
            "land": ["FR", "DE"] * 149 + ["DE", "FR"],
            "low": np.arange(300.0),
            "high": [*np.arange(1.0, 150), 55555555.0, *np.arange(151.0, 301)],
        }
    )
    constraints = [cag.FixedCombinations(["town", "land"]), cag.Inequality("low", "high")]
    fitted = Fitted(frame, fit(frame, min_count=5, constraints=constraints), tmp_path)
    for rows in fitted.both(3000):
        assert list(rows["illness"].cat.categories) == ["Cold", "Flu"]
        assert rows["wealth"].between(*np.sort(frame["wealth"])[[4, -5]]).all()
        assert rows["born"].min().year == 1950
        assert set(rows["town"] + rows["land"]) == {"LyonFR", "BonnDE"}
        assert rows["high"].max() < 300
    content = fitted.path.read_bytes()
    assert b"Flu" in content
    for secret in ("Kuru", "Tiny", "987654321", "123456789", "55555555", str(frame["born"][0].value)):
        assert secret.encode() not in content
