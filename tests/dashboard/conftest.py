"""Chromium, and a service with keys and one allowed image host."""

import shutil
import threading
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.dashboard.pages import ADMIN_KEY, PIXEL, Visit
from tests.support.deployment import Deployment


@pytest.fixture(scope="session")
def image_host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    (folder / "pixel.png").write_bytes(PIXEL)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def service(tmp_path_factory, image_host):
    with Deployment(tmp_path_factory.mktemp("keyed"), admin_key=ADMIN_KEY, image_origins=image_host) as keyed:
        yield keyed


# Playwright keeps an event loop running in this thread, which tests elsewhere must not meet.
@pytest.fixture(scope="module")
def tab(unavailable):
    """One for many tests, since a new profile costs more than most of them."""
    from playwright.sync_api import expect, sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        unavailable("Chromium is not installed")
    # The limit only ends a hang, so it is generous.
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(90_000)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


@pytest.fixture
def new_visit(tab, service):
    """In a profile of its own, with Playwright's options for one, and a clock that the test can stop."""
    with ExitStack() as stack:

        def make(**options):
            profile = stack.enter_context(tab.context.browser.new_context(reduced_motion="reduce", **options))
            profile.set_default_timeout(90_000)
            profile.clock.install()
            visit = Visit(profile.new_page(), service.url, options.get("viewport"))
            stack.callback(check, visit)
            return visit

        def check(visit):
            assert visit.unexpected_errors() == []

        yield make


@pytest.fixture
def visit(tab, service):
    """Any console error that the test did not expect fails it."""
    with closing(Visit(tab, service.url)) as visit:
        yield visit
        assert visit.unexpected_errors() == []
