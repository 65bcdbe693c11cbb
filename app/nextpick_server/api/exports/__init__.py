"""Labels and predictions as files."""
