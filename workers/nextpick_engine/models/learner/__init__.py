"""The model that is handed over: slower to train than a head, and more accurate."""
