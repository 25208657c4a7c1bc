"""What can be said about a run, mostly without true labels."""
