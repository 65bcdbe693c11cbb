"""Failures end with one line and keep what was answered, and no item is paid for twice."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from nextpick.connectors.llm import server
from tests.llm.mock import completion, failure, first_word
from tests.support.servers import free_port


def paid_once(mock, count):
    return list(Counter(request.text for request in mock.paid).values()) == [1] * count


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (failure(401, "Incorrect API key provided: test-key."), "refused the key in OPENAI_API_KEY"),
        (failure(404, "No such model.", "model_not_found"), "has no model 'm'"),
        (failure(429, "You have no credit.", "insufficient_quota"), "You have no credit."),
        (failure(429, "Daily limit.", retry_after=86400), "rate limit"),
        (failure(307, "", location="/elsewhere"), "points to another address"),
    ],
)
def test_a_refusal_costs_one_request(fill, label, mock, stored, answer, cause):
    fill()
    mock.answer = lambda _: answer
    assert "test-key" not in label(fails=cause).err
    assert (len(mock.requests), stored()) == (1, {})


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (failure(400, "Invalid model name."), "answered 400: Invalid model name."),
        (failure(503, "Loading\nmodel"), "answered 503: Loading model."),
        (failure(429, "Slow down."), "rate limit"),
        ((200, b"<html>", {}), "no chat completion"),
    ],
)
def test_a_server_that_never_answers_marks_no_item(fill, label, mock, stored, answer, cause):
    fill(30)
    mock.answer = lambda _: answer
    label(fails=cause)
    assert (len(mock.requests) < 10, stored()) == (True, {})


def test_a_wrong_address(fill, label):
    fill()
    label("--base-url", f"http://127.0.0.1:{free_port()}/v1", fails="No answer from http://127.0.0.1")
    label("--base-url", "127.0.0.1", fails="must look like")


def test_a_local_server_needs_no_key(fill, label, mock, stored, monkeypatch):
    fill(1)
    monkeypatch.delenv("OPENAI_API_KEY")
    mock.answer = lambda _: failure(401, "No key.")
    label(fails="needs a key in OPENAI_API_KEY")
    mock.answer = first_word
    label()
    assert len(stored()) == 1


def test_passing_faults_are_tried_again(fill, label, mock, stored):
    fill(20)
    faults = {
        3: failure(429, "Slow.", retry_after_ms=5),
        4: failure(429, "Slow."),
        8: failure(500, "Oops"),
        9: None,
    }
    seen = set()

    def answer(request):
        number = int(request.text.split()[1])
        is_first = number not in seen and bool(mock.paid)
        seen.add(number)
        return faults[number] if is_first and number in faults else first_word(request)

    mock.answer = answer
    label()
    assert [one.error for one in stored().values()] == [None] * 20
    assert len(mock.requests) > 20
    assert paid_once(mock, 20)


def test_it_waits_as_long_as_it_is_told_and_then_sends_fewer(mock, monkeypatch):
    """On a clock that only waiting moves."""

    class Clock(threading.Event):
        now = 0

        def monotonic(self):
            return self.now

        def wait(self, seconds):
            self.now += seconds

    clock, sent_at = Clock(), []
    monkeypatch.setattr(server, "time", clock)

    def answer(request):
        sent_at.append(clock.now)
        return failure(429, "Slow.", retry_after=20) if len(sent_at) == 2 else completion("red")

    mock.answer = answer
    model = server.Server(mock.url, None, "m", concurrency=8, stop=clock, warn=print)
    prompt = server.Prompt({"role": "system", "content": ""}, [], {"role": "user", "content": ""})
    widths = [(model.ask(prompt, {}), model.width)[1] for _ in range(2)]
    model.close()
    assert (widths, sent_at[:2]) == ([8, 4], [0, 0])
    assert 20 <= sent_at[2] <= 24


def test_one_item_that_always_fails_holds_up_no_other(fill, label, mock, stored):
    fill()
    mock.answer = lambda request: failure(500, "Oops") if request.text == "red 3" else first_word(request)
    label(fails="1 of the items got no answer")
    assert len(stored()) == 11
    mock.answer = first_word
    label()
    assert paid_once(mock, 12)


def test_a_run_of_nothing_but_errors_is_ended(fill, label, mock):
    fill(90)
    mock.answer = lambda _: completion("Hello!")
    label(fails="50 answers in a row were errors. The last: Not a class: Hello!")
    assert len(mock.requests) < 70


def test_after_a_failure_it_goes_on_where_it_was(fill, label, mock, stored):
    fill(40)
    mock.answer = lambda request: failure(401, "Revoked.") if len(mock.paid) >= 10 else first_word(request)
    label("--budget", 30, fails="What was answered is kept.")
    assert 10 <= len(stored()) == len(mock.paid) < 30
    mock.answer = first_word
    label("--budget", 30)
    assert paid_once(mock, 30)


def test_an_item_that_is_erased_meanwhile_loses_no_other_answer(fill, label, mock, stored, client, pool):
    fill(6)

    def answer(request):
        if request.text == "red 3":
            client.erase(pool, ["i3"])
        return first_word(request)

    mock.answer = answer
    label()
    assert stored().keys() == {"i0", "i1", "i2", "i4", "i5"}


def test_answers_follow_a_class_that_is_renamed_meanwhile(fill, label, mock, stored, client, pool):
    fill(3)

    def answer(request):
        if not mock.paid:
            client.change_classes(pool, rename={"red": "crimson"})
        return first_word(request)

    mock.answer = answer
    label()
    assert [one.label for one in stored().values()] == ["crimson", "green", "blue"]


def test_ctrl_c_keeps_the_answers_that_were_under_way(fill, label, mock, stored, pool):
    fill(30)
    under_way, release = threading.Barrier(5, timeout=120), threading.Event()

    def answer(request):
        if mock.paid and not release.is_set():
            under_way.wait()
            release.wait(120)
        return first_word(request)

    mock.answer = answer
    command = [sys.executable, "-m", "nextpick", "llm", "label", "-p", pool, "--model=m", "--concurrency=4"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            under_way.wait()
            os.kill(process.pid, signal.SIGINT)
            assert any(line.startswith("Waiting for the requests") for line in process.stderr)
        finally:
            release.set()
        said = process.stderr.read()
    assert (process.returncode, len(stored())) == (130, 5), said
    label()
    assert paid_once(mock, 30)
