"""An example plugin. `fitting` runs beside the synthesizer; `sampling` needs only the light package."""
