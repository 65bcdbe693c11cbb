"""Where images may come from, and how they are decoded."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from nextpick.images import INLINE_SIDE, UnusableImage, decode_image, inline_image
from nextpick_server.core.settings import Settings
from nextpick_worker.models.embedders.sources import image_bytes
from tests.embedding.tiny import noise, saved

PICTURE = saved(noise(0))


@pytest.fixture
def hosts():
    """Two web servers, and the requests that each has had."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(f"127.0.0.1:{self.server.server_port}")
            _, what, *target = self.path.split("/", 2)
            self.send_response({"to": 302, "loop": 302, "gone": 404}.get(what, 200))
            self.send_header("Location", f"http://{target[0]}" if target else self.path)
            self.end_headers()
            self.wfile.write(PICTURE)

        def log_message(self, *_):
            pass

    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield *(f"127.0.0.1:{server.server_port}" for server in servers), asked
    for server in servers:
        server.shutdown()
        server.server_close()


def test_nothing_is_fetched_or_read_by_default(hosts, tmp_path):
    host, _, asked = hosts
    (tmp_path / "a.png").write_bytes(PICTURE)
    for reference in (f"http://{host}/a", str(tmp_path / "a.png"), (tmp_path / "a.png").as_uri()):
        with pytest.raises(UnusableImage, match="NEXTPICK_IMAGE_"):
            image_bytes(reference, Settings())
    assert not asked
    assert image_bytes(inline_image(PICTURE), Settings()) == PICTURE


def test_only_listed_hosts_are_asked(hosts):
    listed, other, asked = hosts
    settings = Settings(image_hosts=f"127.0.0.1, {listed}")
    assert image_bytes(f"http://{listed}/to/{listed}/a", settings) == PICTURE
    for address, cause in {
        f"{other}/a": "IMAGE_HOSTS",
        f"{listed}@{other}/a": "IMAGE_HOSTS",
        f"{listed}/to/{other}/a": "IMAGE_HOSTS",
        f"{listed}/loop": "too often",
        f"{listed}/gone": "404",
    }.items():
        with pytest.raises(UnusableImage, match=cause):
            image_bytes(f"http://{address}", settings)
    assert set(asked) == {listed}


def test_no_path_or_link_leads_out_of_a_listed_folder(tmp_path):
    for name in ("images", "images-private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a b.png").write_bytes(PICTURE)
    (tmp_path / "images/link.png").symlink_to(tmp_path / "images-private/a b.png")
    settings = Settings(image_folders=str(tmp_path / "images"))
    assert image_bytes((tmp_path / "images/a b.png").as_uri(), settings) == PICTURE
    for name in (
        "images-private/a b.png",
        "images/../images-private/a b.png",
        "images/link.png",
        "images/\0",
    ):
        with pytest.raises(UnusableImage, match="IMAGE_FOLDERS"):
            image_bytes(f"{tmp_path}/{name}", settings)


def test_the_limit_on_bytes_holds_for_every_source(hosts, tmp_path):
    (tmp_path / "a.png").write_bytes(PICTURE)
    settings = Settings(image_hosts=hosts[0], image_folders=str(tmp_path), max_image_bytes=len(PICTURE) - 1)
    for reference in (f"http://{hosts[0]}/a", str(tmp_path / "a.png"), inline_image(PICTURE)):
        with pytest.raises(UnusableImage, match="more bytes"):
            image_bytes(reference, settings)


def test_pixels_are_counted_before_they_are_unpacked():
    header_only = saved(Image.new("1", (9000, 9000)))[:100]
    with pytest.raises(UnusableImage, match="more pixels"):
        decode_image(header_only)
    with pytest.raises(UnusableImage, match="more pixels"):
        decode_image(PICTURE, 24 * 24 - 1)


def test_an_image_is_decoded_as_it_is_shown():
    turned = Image.Exif()
    turned[0x0112] = 6
    assert decode_image(saved(noise(0, (30, 10)), "JPEG", exif=turned)).size == (10, 30)
    assert decode_image(saved(Image.new("RGBA", (2, 2)))).getpixel((0, 0)) == (255, 255, 255)
    scan = Image.fromarray(np.array([[1000, 2000, 3000]], np.uint16))
    assert np.asarray(decode_image(saved(scan)))[0, :, 0].tolist() == [0, 127, 255]
    with pytest.raises(UnusableImage, match="no image of these formats"):
        decode_image(saved(noise(0), "EPS"))


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_a_large_image_is_shrunk_to_fit_an_items_data(format):
    uri = inline_image(saved(noise(0, (1400, 1400)), format))
    head, _, payload = uri.partition(",")
    assert head == "data:image/jpeg;base64"
    assert len(uri) < 2**20
    assert decode_image(base64.b64decode(payload)).size == (INLINE_SIDE, INLINE_SIDE)


def test_a_large_broken_image_stays_broken():
    uri = inline_image(saved(noise(0, (800, 800)))[:-500_000])
    assert len(uri) < 2**20
    with pytest.raises(UnusableImage, match="damaged"):
        decode_image(image_bytes(uri, Settings()))
