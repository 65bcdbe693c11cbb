"""From a reply to a label and its confidence."""

import math
from types import SimpleNamespace

import pytest

from nextpick.connectors.llm.answers import read
from nextpick.connectors.llm.confidence import Token
from nextpick.connectors.llm.server import Reply

CLASSES = ["card lost", "card fee", "café", "7"]


def answer(*tokens, task="classification"):
    """A token is its text if it was certain, or else each alternative's probability with the chosen first."""
    made = []
    for token in tokens:
        chances = token if isinstance(token, dict) else {token: 1}
        logs = {t if isinstance(t, bytes) else t.encode(): math.log(p) for t, p in chances.items()}
        made.append(Token(*next(iter(logs.items())), logs))
    text = b"".join(token.text for token in made).decode()
    return read(SimpleNamespace(task=task, classes=CLASSES), Reply(text, tuple(made)))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('```json\n{"label": "card fee"}\n```', "card fee"),
        ('<think>Not "card lost".</think>\n{"label": "Card Fee"}', "card fee"),
        ("café", "café"),
        ('{"label": "caf\\u00e9"}', "café"),
        ('{"label": 7}', "7"),
        ("7", "7"),
        ("This is no card fee", None),
        ('{"label": ["card fee", "7"]}', None),
        ('{"label": null}', None),
        ('{"class": "7"}', None),
        ("\0" + "[" * 5000, None),
    ],
    ids=range(11),
)
def test_only_a_class_is_a_label(text, label):
    found = answer(text)
    assert (found.label, found.error is None) == (label, label is not None)
    assert len(found.error or "") <= 200


def test_every_choice_between_classes_counts_and_the_layout_does_not():
    found = answer({"{": 0.1, "Sure": 0.9}, '"label":', {' "': 0.5, '"': 0.5}, {"card": 0.8, "7": 0.2},
                   {" fee": 0.75, " lost": 0.25}, {'"}': 0.3, '"': 0.7})  # fmt: skip
    assert found == ("card fee", pytest.approx(0.6), None)


def test_other_spellings_count_for_it_and_invalid_tokens_for_nothing():
    found = answer('{"label":"card', {" fee": 0.3, " f": 0.1, " lost": 0.1, " game": 0.5}, '"}')
    assert found.confidence == pytest.approx(0.8)


def test_what_the_server_does_not_list_counts_against_it():
    assert answer('{"label":"', {"7": 0.4}, '"}').confidence == pytest.approx(0.4)


def test_a_letter_may_be_split_over_tokens():
    assert answer('{"label":"', {"caf": 0.9, "card": 0.1}, b"\xc3", b'\xa9"}').confidence == pytest.approx(
        0.9
    )


def test_a_list_is_as_sure_as_each_class_and_its_end_but_not_its_order():
    found = answer(
        '{"labels":', {'["': 0.9, "[]": 0.1}, {"7": 0.5, "caf": 0.5}, {'","': 0.8, '"]': 0.2}, "café",
        {'"]': 0.5, '","': 0.5}, "}", task="multilabel",
    )  # fmt: skip
    assert found == (["7", "café"], pytest.approx(0.9 * 0.8 * 0.5), None)
