"""Fit on the Gapminder table that ships with plotly, export, and sample from the export."""

import plotly.data
from sdv.metadata import Metadata

from sdv_tabddpm import TabDDPMSynthesizer
from tabddpm_onnx import Sampler

real = plotly.data.gapminder()[["continent", "year", "lifeExp", "pop", "gdpPercap"]]
metadata = Metadata.detect_from_dataframes({"countries": real}, infer_keys=None)
metadata.save_to_json("metadata.json", mode="overwrite")

synthesizer = TabDDPMSynthesizer(metadata, verbose=True, random_state=0)
synthesizer.fit({"countries": real})
synthesizer.export_onnx("model.onnx")

synthetic = Sampler("model.onnx").sample(len(real), seed=0)
print(synthetic.head(10), end="\n\n")
print("Median life expectancy")
print(
    real.groupby("continent")[["lifeExp"]]
    .median()
    .join(synthetic.groupby("continent")[["lifeExp"]].median(), lsuffix=" real", rsuffix=" synthetic")
    .round(1)
)
