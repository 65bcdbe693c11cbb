"""Trained models: their versions, their predictions and their export."""
