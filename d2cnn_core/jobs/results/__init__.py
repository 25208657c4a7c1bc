"""What a run's labels are, and what can be said of them. Nothing here changes a project."""
