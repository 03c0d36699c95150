"""Measures of synthetic rows."""
