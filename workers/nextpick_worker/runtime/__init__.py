"""The processes that claim and run jobs."""
