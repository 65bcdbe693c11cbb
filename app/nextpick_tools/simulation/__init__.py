"""Active learning replayed on data whose labels are all known."""
