"""Tells a pool's receiver when one of its jobs has ended."""
