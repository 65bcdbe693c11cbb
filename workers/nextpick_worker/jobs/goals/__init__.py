"""Goals. The rules see only a `Situation`, so that a simulation can run the same code as the service."""
