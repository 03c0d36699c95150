"""The stored forms that saved synthesizers and exports share."""
