import pytest

from nextpick.formats.cells import as_moment


@pytest.mark.parametrize("cell", ["23/Feb/23 1:15 PM", "23/Feb/2023 13:15", "23-Feb-23 1:15 PM"])
def test_a_named_month_may_stand_between_slashes(cell):
    assert as_moment(cell) == as_moment("2023-02-23T13:15")
