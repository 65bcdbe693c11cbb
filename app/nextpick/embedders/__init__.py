"""Turns texts and images into vectors with torch. The extra `embed` is imported at first use."""
