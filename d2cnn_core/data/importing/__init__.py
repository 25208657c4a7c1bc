"""From what the readers yield to a dataset, and the report on it."""
