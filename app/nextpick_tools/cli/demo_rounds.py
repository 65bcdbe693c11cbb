"""What the demo does with its service. The data set's own labels stand in for an annotator."""

import csv
import io
import secrets
from contextlib import ExitStack
from itertools import count

from nextpick.client import Client
from nextpick.client.errors import NotFound
from nextpick.schemas.pools import Pool
from nextpick_tools.cli.digits import Digits, image_uri
from nextpick_tools.cli.output import progress_bar

STRATEGIES = ("auto", "dw-mala", "random")
ROUNDS, BATCH = 8, 10
SHOWN_ROUNDS, SHOWN_BATCH = 8, 50
PATIENCE_SECONDS = 300
# Together these two tell the demo's pools from a user's.
ANNOTATOR, SPACE = "nextpick-demo", "nextpick-demo-pixels"


def compare_strategies(client: Client, digits: Digits, seed: int) -> None:
    print(
        f"Each strategy picks {BATCH} of {len(digits.rows):,} handwritten digits a round. The table shows\n"
        f"the accuracy of a logistic regression on {len(digits.test):,} other digits, for one seed.\n"
    )
    print("round  labels" + "".join(f"{strategy:>9}" for strategy in STRATEGIES), flush=True)
    pools = {strategy: f"demo-{strategy}-{secrets.token_hex(4)}" for strategy in STRATEGIES}
    labelled: dict[str, list[str]] = {strategy: [] for strategy in STRATEGIES}
    with ExitStack() as cleanup:
        for strategy, pool in pools.items():
            client.put_pool(pool, classes=range(10), strategy=strategy, batch_size=BATCH, auto_select=False)
            cleanup.callback(client.delete_pool, pool)
            client.upload_arrays(
                pool, list(digits.rows), embeddings=digits.pixels[list(digits.rows.values())]
            )
        for number in range(1, ROUNDS + 1):
            with progress_bar() as update:
                for done, (strategy, pool) in enumerate(pools.items()):
                    update(f"Round {number}: {strategy}", done, len(pools))
                    labelled[strategy] += _label_round(client, pool, digits, BATCH, seed * ROUNDS + number)
            accuracies = "".join(f"{digits.accuracy(ids):>9.1%}" for ids in labelled.values())
            print(f"{number:>5}{number * BATCH:>8}{accuracies}", flush=True)


def _label_round(client: Client, pool: str, digits: Digits, batch: int, seed: int) -> list[str]:
    client.wait(client.start_job(pool, seed=seed), timeout=PATIENCE_SECONDS)
    ids = [item.id for item in client.next(pool, ANNOTATOR, batch).data]
    if ids:
        client.add_labels(pool, digits.labels(ids), ANNOTATOR)
    return ids


def leave_pool(client: Client, digits: Digits, seed: int) -> Pool:
    """Part of the way through, with all that the dashboard can show."""
    pool = free_name(client)
    client.put_pool(
        pool,
        classes=range(10),
        batch_size=SHOWN_BATCH,
        auto_select=False,
        holdout_share=0.3,
        control_share=0.25,
        seed=seed,
    )
    _upload_images(client, pool, digits)
    with progress_bar() as update:
        for number in range(SHOWN_ROUNDS):
            update("Filling a pool for the dashboard", number, SHOWN_ROUNDS + 1)
            _label_round(client, pool, digits, SHOWN_BATCH, seed * SHOWN_ROUNDS + number)
        client.update_pool(pool, auto_select=True)
        client.wait(next(client.jobs(pool=pool, kind="select")), timeout=PATIENCE_SECONDS)
        client.report(pool)
        client.map(pool)
    return client.pool(pool)


def _upload_images(client: Client, pool: str, digits: Digits) -> None:
    pixels = digits.pixels[list(digits.rows.values())]
    images = [{"image": image_uri(digit)} for digit in pixels]
    client.upload_arrays(pool, list(digits.rows), embeddings=pixels, data=images, embedding_space=SPACE)


def finish_pool(client: Client, digits: Digits, seed: int) -> tuple[Pool, str]:
    """Also says how that went, which only the demo can: it knows every digit's class."""
    pool = free_name(client, "demo-finished")
    goal = {"kind": "finish"}
    client.put_pool(pool, classes=range(10), batch_size=SHOWN_BATCH, auto_select=False, goal=goal)
    _upload_images(client, pool, digits)
    with progress_bar() as update:
        labels = 0
        for number in count():
            labels += len(_label_round(client, pool, digits, SHOWN_BATCH, (seed + number) % 2**32))
            if (status := client.goal(pool, wait=0)).state != "working":
                break
            update(
                f"Finishing a pool: {status.phase}",
                labels,
                status.labels_left and labels + status.labels_left,
            )
    client.update_pool(pool, auto_select=True)
    figures = client.goal(pool).finish
    assert figures is not None
    assert figures.certificate is not None
    client.export(pool, file := io.BytesIO(), "csv", machine_labels=True)
    given = {row["id"]: int(row["label"]) for row in csv.DictReader(io.StringIO(file.getvalue().decode()))}
    wrong = sum(given[item] != label for item, label in digits.labels(list(digits.rows)).items())
    certificate, items = figures.certificate, len(digits.rows)
    return client.pool(pool), (
        f"  Labels asked for   {labels:,} ({labels / items:.0%} of the pool), to train and to audit\n"
        f"  Machine labels     {certificate.machine_labels:,}\n"
        f"  Certified error    at most {certificate.max_error:.0%}, "
        f"with {certificate.confidence:.0%} confidence\n"
        f"  True error         {wrong / items:.1%} ({wrong:,} of {items:,}), by the data set's own labels"
    )


def free_name(client: Client, stem: str = "demo") -> str:
    """An earlier demo's pool makes way, unless someone has worked on it since."""
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    while True:
        name = next(names)
        try:
            if _is_untouched_demo(client, client.pool(name)):
                client.delete_pool(name)
                return name
        except NotFound:
            return name


def _is_untouched_demo(client: Client, pool: Pool) -> bool:
    return (
        pool.version == 1
        and pool.embedding_space is not None
        and pool.embedding_space.name == SPACE
        and all(event.annotator == ANNOTATOR for event in client.label_history(pool.name))
    )
