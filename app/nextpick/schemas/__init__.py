"""The wire types, which the server and the client share: a module for each feature."""
