"""The live ranking, and the leases on it."""
