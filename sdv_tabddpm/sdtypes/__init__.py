"""Decide what each column is, and so whether it is learned or made up."""
