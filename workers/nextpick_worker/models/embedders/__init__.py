"""Embeds items' data with `nextpick.embedders`, within what the operator allows."""
