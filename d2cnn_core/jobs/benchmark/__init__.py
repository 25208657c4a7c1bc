"""Cross-validated benchmarks of every method, and the paper's three studies."""
