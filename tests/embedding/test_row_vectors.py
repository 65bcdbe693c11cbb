"""Rows are encoded without scikit-learn and dateutil, and as they were with them."""

from datetime import UTC, datetime

import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from nextpick.formats.cells import as_category, as_moment
from nextpick.formats.row_vectors import HASHED_WORDS, Feature, encode_rows


def test_words_are_hashed_as_stored_models_expect():
    texts = ["", "a ab abc abcd abcde a", "Größe 日本語 x_1, 12345678 😀", " ".join(map(str, range(3000)))]
    hasher = HashingVectorizer(n_features=HASHED_WORDS, token_pattern=r"\w+", dtype=np.float32)
    vectors = encode_rows([Feature("note", "text")], [{"note": text} for text in texts])
    np.testing.assert_allclose(vectors, hasher.transform(map(as_category, texts)).toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2021/3/4", "2021-03-04"),
        ("3/4/21 12:05 AM", "2021-03-04 00:05"),
        ("03.04.1999, 17:05:09.5 +02:00", "1999-03-04 17:05:09.5"),
        ("4-Sept-21 1:05p.m. EST", "2021-09-04 13:05"),
        ("March 4, 2021 9:00Z", "2021-03-04 09:00"),
    ],
)
def test_dates_are_read_on_their_own_clock(cell, moment):
    assert as_moment(cell) == datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cell", ["13/4/2021", "2/30/2021", "4 apples 2021", "3/4/21 25:00", "3/4/21 1:00 or 2"]
)
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(ValueError, match=r"\w"):
        as_moment(cell)
