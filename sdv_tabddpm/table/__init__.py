"""From what SDV and RDT make of a table to numbers and codes."""
