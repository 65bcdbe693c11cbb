"""How good a model is, from random samples of a pool, and whether more labels are worth their while."""
