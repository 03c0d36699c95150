"""`Dataset` and `Schema`: plain data, which every layer above reads."""
