"""CoNLL, and spaCy's DocBin."""

import re
from pathlib import Path

from nextpick.formats.batch import FormatError
from nextpick.formats.writers.examples import DataSet


def write_conll(data_set: DataSet, folder: Path) -> None:
    # Most readers split a line at any space.
    data_set.losses["Classes whose spaces became underscores"] += sum(" " in c for c in data_set.classes)
    for split, examples in data_set.splits().items():
        with (folder / f"{split}.conll").open("w", encoding="utf-8", newline="") as file:
            for tokens, tags in map(data_set.tagged, examples):
                plain = (re.sub(r"\s", "_", tag) for tag in tags)
                file.writelines(f"{token}\t{tag}\n" for token, tag in zip(tokens, plain, strict=True))
                file.write("\n")


def write_spacy(data_set: DataSet, folder: Path) -> None:
    """Spans are both `ents` and, with those that overlap, the group `sc`."""
    try:
        from spacy.tokens import Doc, DocBin
        from spacy.util import filter_spans, get_words_and_spaces
        from spacy.vocab import Vocab
    except ImportError:
        raise FormatError(
            "This needs nextpick's extra `spacy`: pip install '.[spacy]' in its folder."
        ) from None
    vocabulary = Vocab()
    for split, examples in data_set.splits().items():
        documents = DocBin(store_user_data=True)
        for example in examples:
            words = get_words_and_spaces(data_set.tagged(example)[0], example.text)
            document = Doc(vocabulary, *words, user_data={"id": example.id})
            if data_set.spec.label == "spans":
                spans = [
                    document.char_span(span["start"], span["end"], span["label"], alignment_mode="contract")
                    for span in example.label
                ]
                document.spans["sc"] = [span for span in spans if span]
                document.ents = filter_spans(document.spans["sc"])
            else:
                own = data_set.spec.classes_of(example.label)
                document.cats = {name: float(name in own) for name in data_set.classes}
            documents.add(document)
        documents.to_disk(folder / f"{split}.spacy")
