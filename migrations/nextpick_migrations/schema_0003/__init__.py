"""The changes of schema 0003. Each module has an `upgrade`, and none depends on another."""
