"""From an empty service and a CSV file to a downloaded model, with nothing but a browser."""

import csv
import random
import shutil
import zipfile

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import nextpick
from nextpick_server.core.settings import DEFAULT_EMBEDDERS
from tests.support.servers import wait_until

# The embedder is a tiny one with random weights, so each team's tickets have letters of their own.
WORDS = {"billing": ["bill", "bills", "lib", "ill"], "outage": ["down", "out", "town", "wound"]}


def chromium(program, driver, downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for argument in ("--headless", "--no-sandbox", "--disable-gpu"):
        options.add_argument(argument)
    options.add_experimental_option("prefs", {"download.default_directory": downloads})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox(program, driver, downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", downloads)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@pytest.fixture(params=[(chromium, "chromedriver"), (firefox, "geckodriver")], ids=["chromium", "firefox"])
def browser(request, unavailable, tmp_path):
    """Through WebDriver, since Playwright drives only its own build of Firefox."""
    start, driver = request.param
    paths = [shutil.which(name) for name in (start.__name__, driver)]
    if None in paths:
        unavailable(f"{start.__name__} or {driver} is not installed")
    with start(*paths, str(tmp_path)) as started:
        yield Browser(started)


class Browser:
    def __init__(self, driver):
        self.open = driver.get
        passing = (NoSuchElementException, StaleElementReferenceException)
        # The limit only ends a hang, so it is generous.
        self._wait = WebDriverWait(driver, 120, 0.05, passing)

    def find(self, path, use=lambda element: element):
        """Tries again if the page redraws the element meanwhile."""
        return self._wait.until(lambda driver: [use(driver.find_element("xpath", path))], path)[0]

    def sees(self, text):
        self.find(f'//main[contains(., "{text}")]')

    def click(self, text):
        self.find(f'//main//*[self::a or self::button][not(@disabled)][.="{text}"]', lambda one: one.click())

    def type(self, label, text):
        self.find(f'//*[@id=//label[.="{label}"]/@for or @aria-label="{label}"]').send_keys(text)

    def choose(self, label, option):
        self.find(f'//select[@aria-label="{label}"]', lambda one: Select(one).select_by_visible_text(option))


@pytest.fixture
def empty_service(start_service, tmp_path, monkeypatch):
    from tests.embedding.tiny import text_model

    model = text_model(tmp_path / "embedder", 16)
    monkeypatch.setitem(DEFAULT_EMBEDDERS, "text", model)
    return start_service(embedders=model)


def test_from_a_csv_file_to_a_model(browser, empty_service, tmp_path):
    rng, teams = random.Random(0), {f"T-{n}": list(WORDS)[n % 2] for n in range(60)}
    with (tmp_path / "Tickets 2026.csv").open("w", newline="", encoding="utf-8-sig") as file:
        rows = [
            (ticket, " ".join(rng.choices(WORDS[team], k=12)), team if n < 20 else "")
            for n, (ticket, team) in enumerate(teams.items())
        ]
        csv.writer(file, delimiter=";").writerows([("Ticket ID", "Message", "Team"), *rows])

    browser.open(empty_service.url)
    browser.type("File or images", file.name)
    browser.sees("Tickets 2026.csv")
    browser.click("Continue")
    browser.sees("The model learns from “Message”")
    browser.choose("Use of Ticket ID", "Its id")
    browser.sees("60 new items · no labels")
    browser.choose("Use of Team", "Its label")
    browser.sees("60 new items · 20 labels")
    browser.click("Add the items")
    browser.sees("2 classes")
    browser.click("Start")
    browser.sees("Goal: A model")

    browser.click("Label")
    browser.type("Your name", "annotator-1")
    browser.click("Start labelling")
    ticket = browser.find('//*[@class="caption"]//code', lambda one: one.text)
    browser.find(f'//main//*[@role="option" or self::button][contains(., "{teams[ticket]}")]').click()
    browser.find(f'//*[@class="caption"]//code[.!="{ticket}"]')
    browser.click("Overview")
    browser.sees("annotator-1")

    browser.click("Results")
    browser.click("Train on the labels so far")
    browser.type("Text", "down town out")
    browser.click("Predict")
    browser.find('//*[@aria-label="Predictions"]//td[.="outage"]')
    model, labels = tmp_path / "tickets-2026-model-1.zip", tmp_path / "tickets-2026-labels.csv"
    # One after the other, since Chromium allows one download after a click and asks about any more.
    browser.click("Download the model")
    wait_until(lambda: zipfile.is_zipfile(model), "the model")
    browser.click("Download the labels")
    wait_until(lambda: labels.exists() and labels.stat().st_size, "the labels")
    shutil.unpack_archive(model, tmp_path / "model")
    assert list(nextpick.load(tmp_path / "model").predict(["ill bills lib", "out down"])) == list(WORDS)
    exported = csv.DictReader(labels.read_text("utf-8-sig").splitlines())
    assert {row["id"]: row["label"] for row in exported} == {
        one: teams[one] for one in [*list(teams)[:20], ticket]
    }
