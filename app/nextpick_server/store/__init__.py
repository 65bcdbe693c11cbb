"""The SQL that more than one feature uses."""
