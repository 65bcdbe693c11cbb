"""More items like some that the caller names."""
