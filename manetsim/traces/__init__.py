"""Recorded contacts and positions: reading, cleaning and writing them."""
