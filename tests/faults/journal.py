"""What the callers sent and were told, and the requests that they make."""

import math
import sys
import threading
import time
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import httpx

PATIENCE_SECONDS = 180


@dataclass
class Lease:
    annotator: str
    granted: float
    """By the service's clock, which is this machine's."""
    expires: float
    given_up: float = math.inf
    """When its holder first sent a label, skip or release."""


@dataclass
class Sent:
    """A snapshot. It stamps its number on each item that it names."""

    number: int
    ids: list
    mode: str
    version: int | None = None
    """None unless it was acknowledged."""


@dataclass
class PoolJournal:
    name: str
    quota: int = 1
    snapshots: list = field(default_factory=list)
    acknowledged: int = 0
    sightings: list = field(default_factory=list)
    """The version acknowledged before a read began, and the stamps that the read showed."""
    labels: list = field(default_factory=list)
    """Item, annotator, label, and when it was acknowledged."""
    leases: dict = field(default_factory=lambda: defaultdict(dict))
    stock: set = field(default_factory=set)
    """The items for annotators that acknowledged snapshots have brought."""


@dataclass
class Journal:
    pools: dict = field(default_factory=dict)
    jobs: list = field(default_factory=list)
    violations: list = field(default_factory=list)
    answers: Counter = field(default_factory=Counter)
    slowest: dict = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def require(self, holds, rule, detail):
        if not holds:
            self.violations.append(f"{rule}: {detail}")
            print(self.violations[-1], file=sys.stderr)

    def count(self, answer):
        with self._lock:
            self.answers[answer] += 1

    def timed(self, what, seconds):
        self.slowest[what] = max(self.slowest.get(what, 0), seconds)


class GaveUp(Exception):
    """An answer came that no fault explains. It is in the journal."""


class Caller:
    """Behaves as the manual asks: it repeats a request, under the same key, until it is acknowledged."""

    def __init__(self, service, journal):
        self.http = service.client(verify=False)
        self.journal = journal

    def once(self, method, path, **options):
        """The answer's body, or None after a failure that is worth another try."""
        try:
            response = self.http.request(method, path, **options)
        except httpx.TransportError:
            self.journal.count("no answer")
            return None
        self.journal.count(response.status_code)
        if response.is_success:
            return response.json()
        if response.status_code in (409, 503) and "retry-after" in response.headers:
            return None
        self.journal.require(
            False, "answers", f"{method} {path}: {response.status_code} {response.text[:300]}"
        )
        raise GaveUp

    def insist(self, method, path, **options):
        options["headers"] = {"Idempotency-Key": uuid.uuid4().hex}
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.25
        while (body := self.once(method, path, **options)) is None:
            if time.monotonic() > deadline:
                self.journal.require(False, "recovery", f"{method} {path} failed for {PATIENCE_SECONDS} s")
                raise GaveUp
            time.sleep(pause)
            pause = min(2 * pause, 2)
        return body

    def get(self, path, **query):
        return self.insist("GET", path, params=query)

    def everything(self, path, **query):
        found, cursor = [], {}
        while True:
            page = self.get(path, limit=10_000, **query, **cursor)
            found += page["data"]
            if page["next_cursor"] is None:
                return found
            cursor = {"cursor": page["next_cursor"]}

    def start_job(self, **request):
        job = self.insist("POST", "/jobs", json=request)
        self.journal.jobs.append(job["id"])
        return job["id"]
