"""Finding, matching and decoding image files."""
