"""Items and the arrays stored for them."""
