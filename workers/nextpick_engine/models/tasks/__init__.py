"""What differs between tasks: how uncertain the model is about an item."""
