"""Drives the dashboard as a person does."""

import base64
import json
import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.api import blobs

ADMIN_KEY = "a-key-for-the-tests"
CLASSES = ["billing", "outage", "other"]
HOSTILE = """<img src=x onerror="document.title='run'"><b>&amp;</b>"""
PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def tickets(count):
    return [item | {"data": {"text": f"Ticket {item['id']}"}} for item in blobs(count)]


def true_class(item):
    return CLASSES[int(item[1:]) % len(CLASSES)]


def ranked(pool, data):
    """Hands out i0, i1, ... in that order, each with its entry of `data`."""
    pool.upload([{"id": f"i{n}", "score": -n, "data": entry} for n, entry in enumerate(data)])
    pool.run_job(strategy="score")
    return pool


def texts(count):
    return [{"text": f"Ticket i{n}"} for n in range(count)]


class Visit:
    def __init__(self, page, url, viewport=None):
        self.page, self.url = page, url
        self.requests, self._errors, self._expected = [], [], []
        self.item = page.locator(".caption code")
        self._listeners = {
            "request": lambda request: self.requests.append(request.url),
            "pageerror": lambda error: self._errors.append(str(error)),
            "console": lambda line: line.type == "error" and self._errors.append(line.text),
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)
        page.set_viewport_size(viewport or {"width": 900, "height": 600})

    def close(self):
        """Ends the page's polls and leases, and forgets what it stored."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.evaluate("location.hash = '/nowhere'; localStorage.clear(); sessionStorage.clear()")
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    def allow_errors(self, pattern):
        self._expected.append(pattern)

    def unexpected_errors(self):
        return [error for error in self._errors if not any(re.search(p, error) for p in self._expected)]

    def load(self, address=""):
        """From scratch, and signed out."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}/{address}")

    def sign_in(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.get_by_label("Stay signed in").check()
        self.click("Sign in")
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()

    def open(self, address="#/", **stored):
        """As the administrator. A dashboard that is loaded already is used again, to save time."""
        if (
            not self.page.url.startswith(f"{self.url}/#")
            or not self.page.get_by_title("NEXTPICK_ADMIN_KEY").count()
        ):
            self.load("#/nowhere")
            self.sign_in(ADMIN_KEY)
        pairs = [
            [f"nextpick.{name}", json.dumps(value)] for name, value in ({"key": ADMIN_KEY} | stored).items()
        ]
        self.page.evaluate("pairs => pairs.forEach(pair => localStorage.setItem(...pair))", pairs)
        self.page.goto(f"{self.url}/{address}")

    def start_labelling(self, pool, annotator="annotator-1"):
        self.open(f"#{pool.path}/label", annotator=annotator)
        expect(self.item).to_be_visible()

    def press(self, *keys, on):
        """Waits until the item `on` is the one shown, and has been for a glance."""
        expect(self.item).to_have_text(on)
        self.page.wait_for_timeout(220)
        for key in keys:
            self.page.keyboard.press(key)

    @contextmanager
    def at_once(self):
        """No time passes for the page meanwhile, however busy the machine. A second passes afterwards."""
        clock = self.page.clock
        clock.pause_at(self.page.evaluate("Date.now()") / 1000 + 5)
        yield
        clock.run_for(1000)
        clock.resume()

    def after_a_look(self):
        """The page takes an Enter or a click that follows an answer at once for a slip."""
        self.page.wait_for_timeout(450)

    def follow(self, link):
        self.page.get_by_role("link", name=link, exact=isinstance(link, str)).first.click()

    def click(self, button):
        self.page.get_by_role("button", name=button).first.click()

    def undo(self):
        self.after_a_look()
        self.click("Undo")

    def agree(self, answer):
        self.page.get_by_role("dialog").get_by_role("button", name=answer).click()

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def until(self, condition):
        """Unlike a sleep, this lets the page's intercepted requests through."""
        for _ in range(1800):
            if condition():
                return
            self.page.wait_for_timeout(50)
        raise TimeoutError(condition)
