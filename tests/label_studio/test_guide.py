import pytest

from tests.label_studio.studio import part
from tests.support import manual

pytestmark = [pytest.mark.label_studio, pytest.mark.models]


@pytest.mark.parametrize(
    "page", ["guides.md", manual.ROOT / "tests/compatibility/manual/0.2.0.md"], ids=["now", "0.2.0"]
)
def test_the_guide_ends_in_a_conll_file(
    page, studio, new_project, embedded, client, tmp_path, monkeypatch, request
):
    monkeypatch.chdir(tmp_path)
    (_, interface), sync, export = manual.blocks(page, "Entities or boxes with Label Studio")
    project = new_project(interface, [{"text": f"Ada went to {city}"} for city in ("Oslo", "Rome", "Lima")])
    variables = {
        "LABEL_STUDIO_URL": studio.url,
        "LABEL_STUDIO_API_KEY": studio.token,
        "PROJECT": str(project.id),
    }
    project.annotate(project.admin, project.tasks[0], [part("labels", start=12, end=16, labels=["place"])])
    request.addfinalizer(lambda: client.delete_pool("entities"))
    manual.run(*sync, embedded.url, **variables)
    assert project.next_task(project.admin)["id"] == int(client.next("entities").data[0].id)
    manual.run(*export, embedded.url)
    (written,) = [path.read_text().split() for path in (tmp_path / "entities").glob("train*")]
    assert written == ["Ada", "O", "went", "O", "to", "O", "Oslo", "B-place"]
