"""Selection strategies: arrays in, a ranking out. Importing this package imports no torch."""
