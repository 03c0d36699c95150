"""Distances between tables of floats, for the report, the SMOTE baseline and the speed export."""
