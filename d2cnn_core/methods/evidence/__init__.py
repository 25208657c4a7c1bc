"""What bears on an image's class, one source to a file."""
