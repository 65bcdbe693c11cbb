"""Where a pool's goal stands, and its machine labels."""
