"""A pool's embedding run."""
