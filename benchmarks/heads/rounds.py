"""Time the rounds of a pool of 10,000 posts through the service: python -m benchmarks.heads.rounds DATA

It ends with the stored model's span F1 on WNUT-17's development set.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.heads.wnut17 import posts, span_f1
from nextpick import Client
from tests.support.in_process import InProcess

ITEMS, BATCH, ROUNDS = 10_000, 100, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with (
        tempfile.TemporaryDirectory() as folder,
        InProcess(Path(folder)) as service,
        Client(service.url) as client,
    ):
        label_in_rounds(client, data)


def label_in_rounds(client: Client, data: Path) -> None:
    train, name = posts(data, "train"), "posts"
    labels = {str(at): train[at % len(train)][1] for at in range(ITEMS)}
    client.put_pool(name, task="tokens", auto_select=False, batch_size=BATCH)
    client.upload(name, [{"id": str(at), "text": train[at % len(train)][0]} for at in range(ITEMS)])
    # This waits for the embeddings.
    picks = client.select(name)
    for done in range(1, ROUNDS + 2):
        client.add_labels(name, {pick.id: labels[pick.id] for pick in picks})
        started = time.perf_counter()
        picks = client.select(name)
        print(f"{done * BATCH} labels: {time.perf_counter() - started:.1f} s", flush=True)
    model = client.train(name)
    texts, truth = zip(*posts(data, "dev"), strict=True)
    found = [one.label for one in client.predict(name, texts).data]
    print(f"Span F1: {span_f1(found, truth, model.classes):.1%}")


if __name__ == "__main__":
    main()
