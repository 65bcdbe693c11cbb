"""Seeded sequences of ordinary keys, in every editor. The service must end up with just what was meant."""

import random

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import ranked
from tests.dashboard.test_boxes import picture

pytestmark = pytest.mark.browser

PLAIN = ["billing", "outage", "other"]
STARS = ["5 stars", "4 stars", "3 stars", "2 stars", "1 star"]
MANY = [f"topic {n}" for n in range(1, 30)] + ["2fa", "card", "card arrival"]
NEW = ["2 factor auth", "1", "12 months", "bill", "3.5 mm", "4-pack"]
MOVING = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"]
IDLE = [
    *MOVING,
    *(f"{held}+{key}" for held in ("Shift", "Control") for key in MOVING[:4]),
    *["ArrowLeft"] * 4,
    *["Space", "Shift+Space", "Backspace", "Delete", "Escape", "Control+a", "Control+z", "Control+Shift+z"],
]
WORDS = ["hello", "Bill", "it's", "order 66", "x-1", "skip", "k", "a/b"]
ROUNDS = 6
LONG_TEXT = "A long line of the ticket. " * 200

POOLS = {
    "plain": {"classes": PLAIN},
    "stars": {"classes": STARS},
    "many": {"classes": MANY},
    "open": {"classes": PLAIN, "open_classes": True},
    "multilabel": {"task": "multilabel", "classes": STARS},
    "open multilabel": {"task": "multilabel", "classes": PLAIN, "open_classes": True},
    "number": {"task": "regression"},
    "spans": {"task": "tokens", "classes": STARS, "embedder": None},
    "boxes": {"task": "detection", "classes": STARS, "embedder": None, "box_unit": "percent"},
}


class Typist:
    """Pauses at random, since no meaning may depend on the pace."""

    def __init__(self, visit, seed):
        self.visit, self.rng, self.pressed = visit, random.Random(seed), []

    def press(self, *keys):
        for key in keys:
            self.pressed.append(key)
            self.visit.page.keyboard.press(key)
            if self.rng.random() < 0.15:
                self.wait(self.rng.choice([40, 450]))

    def wait(self, milliseconds):
        self.visit.page.clock.run_for(milliseconds)

    def fidget(self, types_digits):
        """Scrolls, moves the caret, and types words that it never confirms."""
        for _ in range(10):
            if self.rng.random() < 0.75:
                self.press(self.rng.choice(IDLE))
            else:
                self.press(*self.rng.choice(WORDS + (NEW + STARS if types_digits else [])))

    def start_afresh(self):
        """Returns to the item that is due, and takes back what the fidgeting did to it."""
        page = self.visit.page
        while page.get_by_role("button", name="Forward").is_enabled():
            page.get_by_role("button", name="Forward").click()
        self.press("Escape", "Escape")

    def name(self, text, *, is_new):
        self.press(*text, *["Enter"] * (2 if is_new else 1))

    def answer(self, settings, known):
        """Gives an answer in the way that the legend shows, and returns it."""
        task = settings.get("task")
        if task == "regression":
            self.visit.page.get_by_label("Value").fill("")
            number = self.rng.randrange(100, 999)
            self.press(*str(number)[1:], "ArrowLeft", "ArrowLeft", str(number)[0], "ArrowRight", "Enter")
            return number
        name = self.rng.choice(settings["classes"] + (NEW[::2] if settings.get("open_classes") else []))
        if task == "tokens":
            self.press("Home")
        if task == "detection":
            self.press("+")
        self.name(name, is_new=name not in known)
        known.add(name)
        if task:
            self.press("Enter")
        parts = {
            "multilabel": name,
            "tokens": {"start": 0, "end": 1, "label": name},
            "detection": {"x": 40, "y": 40, "width": 20, "height": 20, "label": name},
        }
        return [parts[task]] if task else name


@pytest.mark.parametrize("kind", POOLS)
def test_only_what_was_meant_reaches_the_service(new_visit, new_pool, kind):
    settings = POOLS[kind]
    data = picture() if settings.get("task") == "detection" else {"text": LONG_TEXT}
    pool, visit = ranked(new_pool(**settings), [data] * (ROUNDS + 1)), new_visit()
    typist, meant, skipped, known = Typist(visit, kind), {}, [], set(settings.get("classes", []))
    visit.start_labelling(pool, "A")
    for n in range(ROUNDS):
        expect(visit.item).to_have_text(f"i{n}")
        # In the plain pool a digit is a shortcut, and so is no ordinary key there.
        typist.fidget(types_digits=kind != "plain")
        typist.start_afresh()
        assert visit.item.inner_text() == f"i{n}", typist.pressed
        typist.wait(450)
        if n == 2:
            typist.press("Control+k")
            skipped.append(f"i{n}")
        else:
            meant[f"i{n}"] = typist.answer(settings, known)
    typist.fidget(types_digits=kind != "plain")
    visit.sees("All saved")

    events = [(event["id"], event["label"]) for event in pool.get("/labels/history")["data"]]
    assert events == list(meant.items()), typist.pressed
    assert [url.rpartition("/")[2] for url in visit.requests if "skip" in url] == ["skip"] * len(skipped)
    assert pool.take("B", 9) == skipped
