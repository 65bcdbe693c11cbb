"""Pools, their settings and their classes."""
