"""Loads a transformer's weights, and refuses a checkpoint that lacks some."""

from pathlib import Path
from typing import Any


def load_whole(model_class: Any, folder: Path, **options: Any) -> tuple[Any, bool]:
    """The model, and whether the checkpoint has its pooler."""
    model, report = model_class.from_pretrained(
        folder, use_safetensors=True, output_loading_info=True, **options
    )
    # Missing weights are drawn at random, and differently in each worker.
    missing = set(report["missing_keys"])
    if needed := sorted(name for name in missing if "pooler" not in name and "mask_token" not in name):
        raise ValueError(f"its files lack weights, such as {needed[0]}")
    return model.eval(), not any("pooler" in name for name in missing)
