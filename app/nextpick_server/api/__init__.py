"""A folder for each feature, with its routes, schemas and service."""
