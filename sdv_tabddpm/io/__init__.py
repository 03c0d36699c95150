"""Files, workbooks, folders and databases, to and from a `Dataset`."""
