"""Writing results out. A file appears whole or not at all, and never in the place of an input."""
