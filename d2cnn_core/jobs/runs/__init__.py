"""Planning, training and using runs."""
