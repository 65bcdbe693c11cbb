"""What all routes share: access, request bodies and error answers."""
