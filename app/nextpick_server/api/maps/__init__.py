"""A pool in two dimensions."""
