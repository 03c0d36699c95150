"""SDV's synthesizer classes. Only this package may use a private name of SDV or RDT."""

import sdv  # noqa: F401 (first, or its entry point would find our modules half imported)
