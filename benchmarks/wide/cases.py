"""The rows of the table. Each side is a function that prepares, untimed, and gives the work to time."""

import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict, learning_curve
from sklearn.neural_network import MLPClassifier

from benchmarks.wide import peers
from benchmarks.wide.bench import Bench, Work

Side = Callable[[Bench], Work]
Peer = tuple[str, Side]


@dataclass(frozen=True)
class Case:
    feature: str
    way: str
    ours: Side
    peer: Peer
    once: bool = False
    """A second call would find the work done."""


def stored(name: str) -> Peer:
    return "pandas into SQLite", lambda b: partial(peers.store, b.file(name))


def sql(table: str, statement: str) -> Peer:
    return "SQLite", lambda b: partial(peers.query, b.stored(table), statement.format(table))


def written(table: str, suffix: str) -> Peer:
    return "SQLite into pandas", lambda b: partial(peers.export, b.stored(table), table, b.new_path(suffix))


def with_labels(name: str, work: Callable[..., object]) -> Peer:
    return name, lambda b: partial(work, b.vectors[: b.labelled], b.known)


def upload(feature: str, name: str, way: str = "client", format: str | None = None, **settings: str) -> Case:
    def by_client(b: Bench) -> Work:
        return partial(b.client.upload_file, b.new_pool(**settings), b.file(name), format, image_paths=True)

    ours = by_client if way == "client" else lambda b: b.post(name)
    return Case(f"Upload {feature}", way, ours, stored(name), once=True)


def search(feature: str, where: str, table: str = "texts", **query: str) -> Case:
    pool = "text_pool" if table == "texts" else "document_pool"
    peer = sql(table, f"SELECT * FROM {{}} WHERE {where} LIMIT 100")
    return Case(f"List {feature}", "HTTP", lambda b: b.get(getattr(b, pool), "items", **query), peer)


def export(feature: str, pool: str, table: str, format: str) -> Case:
    def ours(b: Bench) -> Work:
        return b.get(getattr(b, pool), "export", format=format)

    return Case(f"Export {feature}", "HTTP", ours, written(table, f".{format}"))


def view(feature: str, method: str, peer: Peer) -> Case:
    return Case(
        feature, "client", lambda b: after_a_label(b, b.pool, getattr(b.client, method)), peer, once=True
    )


def shown(feature: str, words: str) -> Case:
    return Case(feature, "command", lambda b: b.command(words, "--pool", b.pool), ONE_REQUEST)


def page(feature: str, tab: str, shows: str) -> Case:
    peer = "a page of plain text", lambda b: b.visit("healthz", "pre")
    return Case(feature, "page", lambda b: b.visit(f"#/pools/{b.pool}{tab}", shows), peer)


def embedded(b: Bench, send: Callable[[str], object]) -> Work:
    pool = b.new_pool(embedder="auto")
    return lambda: (send(pool), b.client.select(pool, strategy="kmeans-pp", batch_size=1))


def embed_texts(b: Bench) -> Work:
    return embedded(b, partial(b.client.upload, items=b.texts[["id", "text"]][::100].to_dict("records")))


def run_job(b: Bench, start: Callable[..., object], *arguments: object) -> Work:
    return lambda: b.client.results(b.client.wait(start(*arguments)))


def after_a_label(b: Bench, pool: str, work: Callable[[str], object]) -> Work:
    return lambda: (b.answer(pool), work(pool))


def predict_from_json(b: Bench) -> Work:
    model, vectors = b.linear, b.vectors[::10]
    return lambda: model.predict_proba(json.loads(json.dumps(vectors.tolist())))


def first_step(b: Bench, pool: str) -> Work:
    def step() -> None:
        b.client.update_pool(pool, goal={"kind": "finish"})
        b.client.select(pool)

    return step


LEARNER = """
import sys, pandas, nextpick
frame = pandas.read_csv(sys.argv[1], index_col="id")
with nextpick.Learner(frame, labels="label", folder=sys.argv[2]) as learner:
    learner.next(10)
"""
LOAD = (
    "import sys, numpy, nextpick; nextpick.load(sys.argv[1]).predict(numpy.load(sys.argv[2])['embeddings'])"
)

ONE_REQUEST: Peer = (
    "Python, one request",
    lambda b: b.python("-c", peers.ONE_REQUEST, f"{b.service.url}/healthz"),
)
EMPTY_REQUESTS: Peer = "two empty requests", lambda b: lambda: (b.client.health(), b.client.health())
PICK: Peer = "logistic regression", lambda b: partial(peers.least_sure, b.vectors, b.known)
SCRIPT: Peer = "a scikit-learn script", lambda b: b.python("-c", peers.PICK_FROM_CSV, b.file("started.csv"))
COPY: Peer = "Python, SQLite's backup", lambda b: b.python("-c", peers.COPY_DATABASE, b.backup, b.new_path())
NETWORK = with_labels("`MLPClassifier`", MLPClassifier().fit)
FOLDS = {"cv": KFold(5)}

CASES = [
    upload("vectors, NPZ", "vectors.npz", "HTTP"),
    upload("texts, JSON Lines", "texts.jsonl", "HTTP"),
    upload("texts, CSV", "texts.csv"),
    upload("long texts, Parquet (÷10)", "documents.parquet"),
    upload("a table, CSV", "table.csv", "HTTP"),
    upload("a table, XLSX (÷10)", "sheet.xlsx"),
    upload("spans, CoNLL (÷10)", "spans.conll", task="tokens"),
    upload("boxes, COCO (÷10)", "boxes.json", format="coco", task="detection"),
    Case(
        "Upload a table and rank it",
        "command",
        lambda b: b.command("upload", b.file("started.csv"), "--pool", b.new_path().name),
        SCRIPT,
        once=True,
    ),
    Case(
        "Embed texts (÷100)",
        "client",
        embed_texts,
        ("sentence-transformers", lambda b: partial(peers.text_embedder(), list(b.texts["text"][::100]))),
        once=True,
    ),
    Case(
        "Embed images (÷2,500)",
        "client",
        lambda b: embedded(b, partial(b.client.upload_file, path=b.file("photos"))),
        ("transformers", lambda b: partial(peers.image_embedder(), list(b.file("photos").iterdir()))),
        once=True,
    ),
    Case(
        "Rank after a label",
        "client",
        lambda b: after_a_label(b, b.pool, partial(b.client.select, batch_size=100)),
        PICK,
    ),
    Case("Poll and label", "client", lambda b: partial(b.answer, b.pool), EMPTY_REQUESTS),
    shown("Show the next items", "next"),
    page("Open the labelling page", "/label", ".caption code"),
    Case(
        "Pick from a table",
        "command",
        lambda b: b.command("select -k 10", b.file("started.csv")),
        SCRIPT,
        once=True,
    ),
    Case(
        "Pick from a table, with the start",
        "`Learner`",
        lambda b: b.python("-c", LEARNER, b.file("started.csv"), b.new_path()),
        SCRIPT,
        once=True,
    ),
    Case(
        "Simulate three rounds (÷10)",
        "command",
        lambda b: b.command("simulate --strategies auto --seeds 1 --rounds 3 -k 10", b.file("sample.csv")),
        (
            "a scikit-learn script, one round",
            lambda b: b.python("-c", peers.PICK_FROM_CSV, b.file("sample.csv")),
        ),
        once=True,
    ),
    Case("Pick and teach ten", "`Learner`", Bench.learner_round, PICK),
    Case(
        "Import labels",
        "command",
        lambda b: b.command("labels add -a first", b.file("labels.csv"), "-p", b.text_pool),
        stored("labels.csv"),
        once=True,
    ),
    Case(
        "Import suggestions",
        "command",
        lambda b: b.command("suggestions add --source rule", b.file("labels.csv"), "-p", b.text_pool),
        stored("labels.csv"),
        once=True,
    ),
    search("the first page", "true"),
    search("a rare word", "text LIKE '%zebra%'", q="zebra"),
    search("a rare word with ü", "text GLOB '*[Üü]berweisung*'", q="überweisung"),
    search("a rare word in long texts (÷10)", "text LIKE '%zebra%'", "documents", q="zebra"),
    search("a rare value of metadata", "shop = 'island'", filter='{"shop": "island"}'),
    search("a rare range of metadata", "year < 1995", filter='{"year": {"lt": 1995}}'),
    Case(
        "List all labels",
        "client",
        lambda b: lambda pool=b.labelled_pool: list(b.client.labels(pool)),
        sql("labels", "SELECT * FROM {}"),
    ),
    Case(
        "List all items (÷10)",
        "client",
        lambda b: lambda pool=b.document_pool: list(b.client.items(pool)),
        sql("documents", "SELECT * FROM {}"),
    ),
    shown("Search", "items --search zebra"),
    page("Open the items", "/browse", "tbody tr"),
    Case(
        "Find similar items",
        "client",
        lambda b: run_job(b, b.client.start_similar, b.pool, b.ids[:1]),
        ("NumPy", lambda b: lambda x=b.vectors: (x @ x[0]).argsort()),
    ),
    Case(
        "Train after a label",
        "client",
        lambda b: after_a_label(b, b.pool, b.client.train),
        NETWORK,
        once=True,
    ),
    view(
        "Make groups", "groups", ("`MiniBatchKMeans`", lambda b: partial(MiniBatchKMeans(100).fit, b.vectors))
    ),
    page("Open the groups", "/groups", "main .card"),
    view("Make the map", "map", ("PCA", lambda b: partial(PCA(2).fit_transform, b.vectors))),
    page("Open the map", "/map", "main canvas"),
    view(
        "Find mislabels",
        "review",
        with_labels("`cross_val_predict`", partial(cross_val_predict, LogisticRegression(C=10), **FOLDS)),
    ),
    page("Open the review", "/review", "main .card"),
    view(
        "Make the report",
        "report",
        with_labels("`learning_curve`", partial(learning_curve, LogisticRegression(C=10), **FOLDS)),
    ),
    shown("Show the report", "report"),
    page("Open the report", "", ".stats"),
    Case(
        "Predict one",
        "client",
        lambda b: partial(b.client.predict, b.trained_pool, b.vectors[:1]),
        EMPTY_REQUESTS,
    ),
    Case(
        "Predict many (÷10)",
        "client",
        lambda b: partial(b.client.predict, b.trained_pool, b.vectors[::10]),
        ("JSON, logistic regression", predict_from_json),
    ),
    Case(
        "Train and predict", "`Learner`", lambda b: partial(b.learner.predict, b.vectors), NETWORK, once=True
    ),
    Case(
        "Export the model",
        "client",
        lambda b: partial(b.client.export_model, b.trained_pool, b.new_path()),
        ("pickle", lambda b: lambda model=b.linear: b.new_path().write_bytes(pickle.dumps(model))),
    ),
    Case(
        "Load it and predict, with the start",
        "`load`",
        lambda b: b.python("-c", LOAD, b.exported, b.file("vectors.npz")),
        (
            "a scikit-learn script",
            lambda b: b.python("-c", peers.PREDICT_FROM_PICKLE, b.pickled, b.file("vectors.npz")),
        ),
    ),
    Case("The first step of `finish`", "client", lambda b: first_step(b, b.pool), NETWORK, once=True),
    export("texts, CSV", "labelled_pool", "texts", "csv"),
    export("texts, JSON Lines", "labelled_pool", "texts", "jsonl"),
    export("a table, CSV", "table_pool", "finished", "csv"),
    export("a table, Parquet", "table_pool", "finished", "parquet"),
    Case(
        "Export texts, Hugging Face",
        "command",
        lambda b: b.command("export --format huggingface -p", b.labelled_pool, "-o", b.new_path()),
        written("texts", ".parquet"),
        once=True,
    ),
    Case(
        "Export vectors",
        "client",
        lambda b: partial(b.client.export_embeddings, b.pool, b.new_path()),
        (
            "pandas",
            lambda b: partial(
                pd.DataFrame({"id": b.ids, "embedding": list(b.vectors)}).to_parquet, b.new_path()
            ),
        ),
    ),
    Case(
        "Back up",
        "command",
        lambda b: b.command("backup --data-dir", b.backup.parent, b.new_path()),
        COPY,
        once=True,
    ),
    Case(
        "Restore",
        "command",
        lambda b: b.command("restore", b.backup, "--data-dir", b.new_path()),
        COPY,
        once=True,
    ),
    Case(
        "Change a column's use",
        "client",
        lambda b: partial(b.client.change_columns, b.table_pool, {"amount 0": "shown"}),
        stored("table.csv"),
        once=True,
    ),
    Case(
        "Rename a class",
        "client",
        lambda b: partial(b.client.change_classes, b.labelled_pool, rename={"c0": "new"}),
        sql("labels", "UPDATE {} SET label = 'new' WHERE label = 'c0'"),
        once=True,
    ),
    Case(
        "Withdraw an annotator's labels",
        "client",
        lambda b: partial(b.client.withdraw, b.labelled_pool, annotator="first"),
        sql("labels", "UPDATE {} SET label = NULL"),
        once=True,
    ),
    Case(
        "Erase one item in 100",
        "client",
        lambda b: partial(b.client.erase, b.pool, b.ids[::100]),
        sql("texts", "DELETE FROM {} WHERE rowid % 100 = 0"),
        once=True,
    ),
    Case(
        "Delete a pool",
        "client",
        lambda b: partial(b.client.delete_pool, b.table_pool),
        sql("finished", "DELETE FROM {} WHERE true"),
        once=True,
    ),
]
