"""Scripts for developers. Each module is run with python -m."""
