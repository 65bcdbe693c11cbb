"""The HTTP service and its storage. Never imports torch."""
