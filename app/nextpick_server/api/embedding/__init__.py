"""The built-in embedder, as the database and the API see it. The models run in the workers."""
