"""The built-in heads for spans and boxes, from raw texts and images."""
