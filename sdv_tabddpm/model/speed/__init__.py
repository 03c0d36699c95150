"""The speed export's model, which learns from a fitted table's own rows."""
