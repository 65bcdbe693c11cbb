from types import SimpleNamespace

import pytest


@pytest.fixture(scope="package")
def models(tmp_path_factory, unavailable):
    try:
        from tests.embedding import tiny
    except ImportError:
        unavailable("The extra `embed` is not installed.")
    folder = tmp_path_factory.mktemp("models")
    return SimpleNamespace(
        folder=folder,
        narrow=tiny.text_model(folder / "narrow", 8),
        other=tiny.text_model(folder / "other", 8, seed=1),
        thai=tiny.text_model(folder / "thai", 8, letters=[*map(chr, range(0xE01, 0xE5C))]),
        wide=tiny.text_model(folder / "wide", 16),
        image=tiny.image_model(folder / "image"),
    )
