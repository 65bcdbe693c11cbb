"""A model with `tune` beside the frozen one and SetFit, with the same encoder and the same random labels.

    python -m benchmarks.tuning NAME=FILE.csv:TEXT_COLUMN:LABEL_COLUMN ... [--labels 400] [--seeds 3]

SetFit needs `pip install setfit`. Time is CPU time.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch

from nextpick import Client
from nextpick.embedders.speed import half_precision
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, Settings
from nextpick_worker.runtime.hosting import serving_privately


@dataclass(frozen=True)
class Split:
    texts: list[str]
    """The labelled ones come first."""
    labels: list[str]
    test_texts: list[str]
    test_labels: list[str]

    def accuracy(self, predicted: Sequence[str]) -> float:
        return 100 * float(np.mean(np.array(predicted) == np.array(self.test_labels)))


def split(source: str, labels: int, unlabelled: int, tested: int, seed: int) -> Split:
    path, text, label = source.split(":")
    rows = pd.read_csv(path, dtype=str).dropna(subset=[text, label]).drop_duplicates(text)
    rows = rows.sample(frac=1, random_state=seed)
    test, pool = rows[:tested], rows[tested:][: labels + unlabelled]
    return Split(list(pool[text]), list(pool[label][:labels]), list(test[text]), list(test[label]))


def cpu_seconds() -> float:
    """With the worker's, which is another process."""
    own = psutil.Process()
    return float(sum(sum(one.cpu_times()[:2]) for one in [own, *own.children(recursive=True)]))


def ours(client: Client, pool: str, data: Split, seed: int) -> dict[str, float]:
    client.put_pool(pool, auto_select=False, seed=seed)
    client.upload(pool, [{"id": n, "text": text} for n, text in enumerate(data.texts)])
    client.add_labels(pool, dict(enumerate(data.labels)))
    frozen = client.train(pool)
    began = cpu_seconds()
    job = client.wait(client.start_training(pool, tune=True))
    chosen = next(client.models(pool))
    seconds = cpu_seconds() - began
    print(job.diagnostics["tuning"])

    def accuracy(version: int) -> float:
        return data.accuracy([one.label for one in client.predict(pool, data.test_texts, model=version).data])

    before = accuracy(frozen.version)
    after = accuracy(chosen.version) if chosen.tuned else before
    return {"frozen": before, "tune": after, "kept": chosen.tuned, "tune_seconds": seconds}


def setfit(data: Split, iterations: int, seed: int) -> dict[str, float]:
    """In the precision and with the attention that we tune with, where that is faster than as it comes."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(DEFAULT_EMBEDDERS["text"])
    body = model.model_body
    if half_precision("cpu") == torch.bfloat16:
        body.transformers_model.set_attn_implementation("eager")
        body.forward = torch.autocast("cpu", torch.bfloat16)(body.forward)
    training = Dataset.from_dict({"text": data.texts[: len(data.labels)], "label": data.labels})
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            output_dir=folder, num_iterations=iterations, seed=seed, save_strategy="no", report_to="none"
        )
        began = time.process_time()
        Trainer(model, args=arguments, train_dataset=training).train()
        seconds = time.process_time() - began
    return {"setfit": data.accuracy(list(model.predict(data.test_texts))), "setfit_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--labels", type=int, default=300)
    parser.add_argument("--unlabelled", type=int, default=1000)
    parser.add_argument("--tested", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--iterations", type=int, default=5, help="SetFit's num_iterations")
    parser.add_argument("--only", choices=["ours", "setfit"])
    options, rows = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        serving_privately(Settings(data_dir=Path(folder))) as (url, key),
        Client(url, key) as client,
    ):
        for name, source in (one.split("=") for one in options.sets):
            for seed in range(options.seeds):
                data = split(source, options.labels, options.unlabelled, options.tested, seed)
                found = {} if options.only == "setfit" else ours(client, f"{name}-{seed}", data, seed)
                found |= {} if options.only == "ours" else setfit(data, options.iterations, seed)
                rows.append({"set": name, **found})
                print(name, seed, {key: round(value, 1) for key, value in found.items()}, flush=True)
    print(pd.DataFrame(rows).groupby("set").mean().round(1).to_string())


if __name__ == "__main__":
    main()
