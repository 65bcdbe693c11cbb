"""Heads for spans and boxes, and the vectors of words and patches that they learn from."""
