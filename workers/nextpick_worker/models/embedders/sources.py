"""Gets the bytes of an item's image, from the places that the operator allows."""

import time
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from urllib.request import url2pathname

import httpx

from nextpick.images import UnusableImage, unpack_data_uri
from nextpick_server.core.settings import Settings

FETCH_SECONDS = 20
_MOST_REDIRECTS = 3


def image_bytes(reference: str, settings: Settings) -> bytes:
    scheme, _, rest = reference.partition(":")
    match scheme.lower():
        case "data":
            content = unpack_data_uri(reference)
        case "http" | "https":
            content = _fetch(reference, settings)
        case "file":
            content = _read(url2pathname(rest.removeprefix("//")), settings)
        case _ if rest.startswith("//"):
            raise UnusableImage("An image is a data: URI, an http or https URL, or a path.")
        case _:
            content = _read(reference, settings)
    if len(content) > settings.max_image_bytes:
        raise UnusableImage(f"The image has more bytes than the limit of {settings.max_image_bytes:,}.")
    return content


def _read(name: str, settings: Settings) -> bytes:
    # The same words whether or not the file exists, so that a caller cannot explore the worker's disk.
    outside = UnusableImage("The file is in none of the folders of NEXTPICK_IMAGE_FOLDERS.")
    try:
        path = Path(name).resolve()
    except (OSError, ValueError, RuntimeError):
        raise outside from None
    if not any(path.is_relative_to(Path(folder).resolve()) for folder in settings.image_folders):
        raise outside
    try:
        if not path.is_file():
            raise UnusableImage("There is no such file.")
        with path.open("rb") as file:
            return file.read(settings.max_image_bytes + 1)
    except OSError as error:
        raise UnusableImage(f"The file cannot be read: {error.strerror}.") from None


@cache
def _client() -> httpx.Client:
    # Uncompressed, so that the limit on bytes holds for what ends up in memory.
    return httpx.Client(timeout=FETCH_SECONDS, headers={"Accept-Encoding": "identity"})


def _fetch(address: str, settings: Settings) -> bytes:
    deadline = time.monotonic() + FETCH_SECONDS
    try:
        url = httpx.URL(address)
        for _ in range(_MOST_REDIRECTS + 1):
            _require_allowed(url, settings)
            with _client().stream("GET", url) as response:
                if response.next_request is None:
                    return _body(response, settings.max_image_bytes, deadline)
                url = response.next_request.url
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise UnusableImage(f"The image could not be fetched: {type(error).__name__}.") from None
    raise UnusableImage("The image's URL redirects too often.")


def _require_allowed(url: httpx.URL, settings: Settings) -> None:
    """`netloc` has the port unless it is the scheme's own, so any other port has to be listed."""
    host = url.netloc.decode()
    if not any(host == allowed or fnmatchcase(host, allowed.lower()) for allowed in settings.image_hosts):
        raise UnusableImage(f"The host {host[:100]!r} is not in NEXTPICK_IMAGE_HOSTS.")


def _body(response: httpx.Response, limit: int, deadline: float) -> bytes:
    if not response.is_success:
        raise UnusableImage(f"The image's host answered with status {response.status_code}.")
    content = bytearray()
    for piece in response.iter_raw():
        content += piece
        if len(content) > limit:
            break
        if time.monotonic() > deadline:
            raise UnusableImage(f"The image did not arrive within {FETCH_SECONDS} seconds.")
    return bytes(content)
