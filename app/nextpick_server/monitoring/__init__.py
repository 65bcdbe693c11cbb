"""Health, timings and metrics."""
