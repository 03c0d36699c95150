"""Every stored format, with its migrations. docs/file-format.md describes them."""
