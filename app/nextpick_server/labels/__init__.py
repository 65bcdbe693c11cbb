"""Labels and their history."""
