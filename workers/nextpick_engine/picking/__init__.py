"""Greedy ways to fill a batch."""
