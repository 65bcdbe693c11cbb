"""What to believe of labels, given people who slip and machines that guess. It needs no torch."""
