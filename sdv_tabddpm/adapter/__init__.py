"""SDV's synthesizer classes. Only this package may use a private name of SDV or RDT."""
