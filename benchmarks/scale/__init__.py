"""The service at scale, through HTTP and on real processes."""
