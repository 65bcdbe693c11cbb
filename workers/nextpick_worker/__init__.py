"""Runs jobs: claims them from the database, loads the pool and calls the engine."""
