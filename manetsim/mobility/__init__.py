"""Mobility models, a file each, and the straight legs that they yield."""
