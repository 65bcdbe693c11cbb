"""What several strategies build on."""
