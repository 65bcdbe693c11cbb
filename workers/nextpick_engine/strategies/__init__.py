"""One file for each way to pick. A strategy takes a context and its parameters, and fills the batch."""
