"""Whether the labelling works: the holdout, the learning curve and the advice on stopping."""
