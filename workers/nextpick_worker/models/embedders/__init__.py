"""Turns texts and images into vectors. The libraries of the extra `embed` are imported at first use."""
