"""Models that need more than torch and NumPy. They work without a service."""
