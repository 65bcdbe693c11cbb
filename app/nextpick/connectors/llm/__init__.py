"""Has a language model suggest labels, through any OpenAI-compatible server and the public API."""
