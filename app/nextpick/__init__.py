"""Client and command line for the nextpick service."""
