"""Recording people's answers, and laying them over a version's images."""
