"""Uploads of items, applied whole or not at all."""
