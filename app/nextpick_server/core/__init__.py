"""Settings, errors, logs, the database and its tables."""
