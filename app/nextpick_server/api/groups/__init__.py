"""A pool as groups of like items, which a lead can name."""
