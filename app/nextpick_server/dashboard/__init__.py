"""The pages that people open in a browser. They use the public API alone."""
