"""Reads a pool for a job."""
