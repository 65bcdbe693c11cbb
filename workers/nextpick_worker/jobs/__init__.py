"""A handler for each kind of job."""
