"""Measurements of accuracy and speed. Each module is run with python -m."""
