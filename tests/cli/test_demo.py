import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from nextpick import Client
from nextpick_server.core.settings import Settings
from nextpick_tools.cli import demo_rounds, digits
from nextpick_worker.runtime.hosting import serving


def test_the_demo_compares_strategies_and_leaves_a_pool_to_serve(nextpick, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPICK_LOG_LEVEL", "error")
    monkeypatch.setenv("NEXTPICK_DATABASE_URL", f"sqlite:///{tmp_path / 'production.db'}")
    shown = nextpick("demo").out
    assert re.search(r"round +labels +auto +dw-mala +random\n", shown)
    rounds = re.findall(r"^ +\d+ +\d+ +([\d.]+)% +([\d.]+)% +([\d.]+)%$", shown, re.MULTILINE)
    first, *_, last = np.array(rounds, float)
    assert len(rounds) == demo_rounds.ROUNDS
    assert (last > first).all()
    assert [path.name for path in tmp_path.iterdir()] == ["nextpick-data"]

    monkeypatch.delenv("NEXTPICK_DATABASE_URL")
    with serving(Settings()) as url, Client(url) as client:
        assert [pool.name for pool in client.pools()] == ["demo", "demo-finished"]
        finished, labels = client.goal("demo-finished"), client.pool("demo-finished").counts.labelled
        assert (finished.state, finished.machine_labels + labels) == ("reached", 1347)
        asked = len(list(client.label_history("demo-finished")))
        assert re.search(rf"asked for +{asked} .*\n.*\n.*at most 5%.*\n +True error +[0-4]\.\d%.*\n$", shown)
        assert labels <= asked < 450
        assert client.next("demo", "ann").data[0].data["image"].startswith("data:image/png;base64,")
        assert client.map("demo", wait=0).result.points
        report = nextpick("report", "-p", "demo", "--url", url).out
    assert re.search(r"accuracy of model \d+ is \d+\.\d% \(.*\n(.*\n)+.*the queue .* random", report)
    assert "with random labels" in report


@pytest.mark.parametrize(
    ("made_by", "labelled_by", "name"),
    [
        (demo_rounds.SPACE, demo_rounds.ANNOTATOR, "demo"),
        (demo_rounds.SPACE, "ann", "demo-2"),
        (None, demo_rounds.ANNOTATOR, "demo-2"),
    ],
)
def test_only_an_untouched_demo_pool_makes_way(client, made_by, labelled_by, name):
    client.put_pool("demo", auto_select=False)
    client.upload_arrays("demo", ["a"], embeddings=[[1]], embedding_space=made_by)
    client.add_labels("demo", {"a": 1}, labelled_by)
    assert demo_rounds.free_name(client) == name
    if name != "demo":
        assert client.pool("demo").counts.labelled == 1
        client.delete_pool("demo")


def test_a_digits_image_shows_its_pixels():
    pixels = np.linspace(0, 1, 64)
    image = Image.open(io.BytesIO(base64.b64decode(digits.image_uri(pixels).partition(",")[2])))
    assert np.asarray(image.resize((8, 8), Image.Resampling.NEAREST)).ravel() == pytest.approx(
        255 - 255 * pixels, abs=1
    )
