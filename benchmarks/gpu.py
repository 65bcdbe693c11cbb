"""Checks the engine on a GPU, and times it there. Needs only Linux, a checkout, torch, NumPy and pytest.

    python -m benchmarks.gpu

It exits with pytest's status if a check fails.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

ROOT = Path(__file__).parents[1]
STRATEGIES = "auto,dw-mala,kcenter-greedy,badge,maxherding,margin"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--device", default="cuda", help="cpu gives the times to compare with, and no checks")
    args = parser.parse_args()
    if args.device != "cpu":
        if not torch.cuda.is_available():
            sys.exit(f"torch {torch.__version__} finds no CUDA device.")
        print(f"{torch.cuda.get_device_name(args.device)}, torch {torch.__version__}", flush=True)
        if status := pytest.main(["-q", str(ROOT / "tests/engine/test_cuda.py")]):
            sys.exit(status)
    # A checkout need not be installed.
    sys.path[:0] = [str(ROOT / "app"), str(ROOT / "workers")]
    from benchmarks import engine

    engine.main(["--device", args.device, "--items", str(args.items), "--strategies", STRATEGIES])
    _time_learner(min(args.items, 20_000), args.device)


def _time_learner(items: int, device: str) -> None:
    from benchmarks.engine import synthetic_pool
    from nextpick_engine.models.learner.inputs import TrainingSet
    from nextpick_engine.models.learner.training import fit

    pool = synthetic_pool(items, 384, 1000)
    data = TrainingSet(np.asarray(pool.embeddings), np.arange(items), pool.labelled, np.asarray(pool.labels))
    print()
    for which in ("first", "second"):
        start = time.perf_counter()
        fit(data, device=device).predict(data.embeddings)
        print(f"The learner's {which} fit on {items:,} items: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
