"""Which column of a plain table names the images, and which hold labels, annotators and counts."""
