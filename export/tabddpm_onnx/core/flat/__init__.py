"""A flat table in which people and things repeat. It is drawn as related tables, and joined again."""
