"""The geometry of regions, and the figures that a grid of cells gives them."""
