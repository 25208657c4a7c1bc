"""Bringing labels and images into a project."""
