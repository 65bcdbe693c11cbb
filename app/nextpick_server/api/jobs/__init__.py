"""Jobs. The database owns them; a queue only wakes the workers."""
