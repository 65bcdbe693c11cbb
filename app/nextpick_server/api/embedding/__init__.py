"""The routes of the built-in embedder."""
