from unittest.mock import Mock

import pytest
import torch

from nextpick_engine.numerics import products


@pytest.mark.parametrize("onednn", [True, False], ids=["oneDNN", "plain"])
@pytest.mark.parametrize("with_offsets", [False, True])
@pytest.mark.parametrize(
    "layout",
    [lambda x: x, lambda x: x.T.contiguous().T, lambda x: x[::2, 3:], lambda x: x[:0], lambda x: x[:1]],
    ids=["rows", "columns", "sliced", "empty", "one row"],
)
def test_products_have_full_precision_in_any_layout(monkeypatch, onednn, with_offsets, layout):
    if onednn and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("This build of torch has no oneDNN")
    # oneDNN runs without AVX-512 too, where it is only no faster.
    monkeypatch.setattr(products, "ONEDNN", onednn)
    monkeypatch.setattr(products, "WORTH_COMPILING", 1)
    plain = Mock(wraps=torch.nn.functional.linear)
    monkeypatch.setattr(torch.nn.functional, "linear", plain)
    a, b = map(layout, torch.randn(300, 70, generator=torch.Generator().manual_seed(0)).split([170, 130]))
    offsets = torch.arange(2.0 * len(b))[::2] / 100 if with_offsets else None
    exact = a.double() @ b.double().T + (offsets if with_offsets else 0)
    torch.testing.assert_close(products.products(a, b, offsets).double(), exact, atol=5e-5, rtol=0)
    assert plain.called == (not onednn or not len(a))
