"""Reproductions of the two papers that nextpick implements. docs/papers.md has the results."""
