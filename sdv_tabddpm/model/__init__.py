"""A fitted table, and how one is fitted and drawn from. Nothing here knows SDV."""
