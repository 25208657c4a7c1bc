"""One screen per file. They display; d2cnn_core does the work."""
