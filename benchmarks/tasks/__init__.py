"""Learning curves for detection, segmentation, tokens, multi-label and regression."""
