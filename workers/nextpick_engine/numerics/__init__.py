"""Blocked arithmetic, distances, clustering and density estimates."""
