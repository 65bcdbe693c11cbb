import json
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from nextpick import Client
from nextpick_tools.cli.main import main
from tests.support.api import ApiPool, ok


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def rows(self):
        return [line.split() for line in self.out.splitlines()[1:]]


@pytest.fixture
def nextpick(monkeypatch, capsys, tmp_path):
    """Runs a command line in this process. With `fails`, it must end in one line of error that holds that."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEXTPICK_API_KEY", raising=False)

    def run(*arguments, fails=None):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["nextpick", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        code, (out, err) = ended.value.code, capsys.readouterr()
        outcome = Outcome(1, out, f"{err}{code}\n") if isinstance(code, str) else Outcome(code, out, err)
        if fails is None:
            assert outcome.status == 0, outcome.err
        else:
            last = outcome.err.splitlines()[-1]
            assert (bool(outcome.status), outcome.out, last[:7]) == (True, "", "Error: ")
            assert fails in last
        return outcome

    return run


@pytest.fixture
def client(embedded, monkeypatch):
    """Also points the commands at its service."""
    monkeypatch.setenv("NEXTPICK_URL", embedded.url)
    with Client(api_key="") as client:
        yield client


@pytest.fixture
def pool(client):
    """A name that is free."""
    return f"cli-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def points(tmp_path):
    """Items 000 to 029 in three far-apart groups, by their number modulo 3. Only group 0 has labels."""
    rows = (f"{n:03},{100 * (n % 3) + n / 10},{n % 3 % 2},{'NA' * (n in (0, 3))}\n" for n in range(30))
    (tmp_path / "points.csv").write_text("ID,x,y,Label\n" + "".join(rows))
    return "points.csv"


@pytest.fixture(params=["command", "route"])
def send(request, nextpick, client, pool, embedded):
    """Uploads a CSV file, or that text, and gives the answer."""
    with embedded.client() as http:
        api = ApiPool(http, pool, embedder=None)

        def upload(source, **options):
            text = source.read_text() if isinstance(source, Path) else source
            if request.param == "route":
                return ok(
                    api.post("/snapshots", content=text, headers={"Content-Type": "text/csv"}, params=options)
                )
            Path("sent.csv").write_text(text)
            flags = [f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in options.items()]
            return nextpick(
                "upload", "sent.csv", "-p", pool, "--json", "--no-auto-select", "--no-wait", *flags
            ).objects()[0]

        upload.api = api
        yield upload
