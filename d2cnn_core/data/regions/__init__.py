"""Regions: boxes within photos, each of which gets a label of its own."""
