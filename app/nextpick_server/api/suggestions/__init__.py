"""Labels that a language model or a rule proposes."""
