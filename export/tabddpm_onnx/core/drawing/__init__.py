"""From a request to finished rows of one table."""
