"""Deciding a photo's regions together."""
