from contextlib import closing
from functools import partial

import pytest

from nextpick import Client
from tests.label_studio.studio import HOME, Project, Studio


@pytest.fixture(scope="session")
def studio(request, tmp_path_factory, unavailable):
    if not any(HOME.glob("*.sqlite3")):
        unavailable("Label Studio is not installed. Run scripts/label-studio.sh install.")
    with closing(Studio(tmp_path_factory.mktemp("label-studio"))) as server:
        # The two start side by side.
        request.getfixturevalue("embedded")
        server.wait()
        yield server


@pytest.fixture(scope="session")
def people(studio):
    with closing(studio.sign_up("one@example.com")) as one, closing(studio.sign_up("two@example.com")) as two:
        yield {"one": one, "two": two}


@pytest.fixture
def new_project(studio):
    return partial(Project, studio)


@pytest.fixture
def client(embedded):
    with Client(embedded.url, "") as connected:
        yield connected
