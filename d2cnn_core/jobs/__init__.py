"""The work that the app, the command line and the Python API share."""
