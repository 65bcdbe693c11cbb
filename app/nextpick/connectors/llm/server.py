"""Requests to an OpenAI-compatible server: what it supports, its rate limit, and its failures."""

import random
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import openai
from pydantic import AliasPath, BaseModel, Field, ValidationError

from nextpick.client.connection import trusts_environment, web_address
from nextpick.client.errors import BadArgument, NextpickError
from nextpick.connectors.llm.confidence import Token
from nextpick.connectors.llm.prompt import Prompt

TIMEOUT_SECONDS = 300
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 300
MOST_FAILURES, MOST_RATE_LIMITS = 3, 9
"""Both count failures in a row. The pauses after so many rate limits outlast a limit per minute."""
MOST_TOKENS = 4096
"""The longest answer. A model that reasons first needs the room."""

_OPTIONAL = {
    "top_logprobs": (r"top_logprobs", None),
    "logprobs": (r"logprobs", None),
    "response_format": (
        r"response_format|json_schema|structured output|grammar",
        "The server cannot constrain its output. An answer that is no class counts as an error.",
    ),
    "temperature": (r"temperature", None),
    "max_completion_tokens": (r"max_(completion_)?tokens", None),
}
"""What a request can do without: how a refusal names it, and what the user should then know."""
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.I)
_FILTERED = re.compile(r"content[ _](filter|policy|management)", re.I)


class ServerError(NextpickError):
    """No request can succeed."""


class NoAnswer(ServerError):
    """This request failed, and another may not."""


class Stopped(Exception):
    """The run was stopped before this request was sent."""


class Reply(NamedTuple):
    text: str = ""
    tokens: tuple[Token, ...] = ()
    error: str | None = None
    """Why the model will not answer for this item."""
    tokens_in: int = 0
    tokens_out: int = 0


class _Logprob(BaseModel):
    token: str
    logprob: float = Field(allow_inf_nan=False)
    utf8: list[int] | None = Field(None, alias="bytes")
    top_logprobs: list["_Logprob"] | None = None

    @property
    def text(self) -> bytes:
        return bytes(self.utf8) if self.utf8 else self.token.encode()


def _at(*path: Any) -> Any:
    return Field(None, validation_alias=AliasPath(*path))


class _Completion(BaseModel):
    """The library does not check what a server sends."""

    message: dict[str, Any] = Field(validation_alias=AliasPath("choices", 0, "message"))
    text: str | None = _at("choices", 0, "message", "content")
    finish_reason: str | None = _at("choices", 0, "finish_reason")
    logprobs: Any = _at("choices", 0, "logprobs", "content")
    tokens_in: int | None = _at("usage", "prompt_tokens")
    tokens_out: int | None = _at("usage", "completion_tokens")


class Server:
    """Threads share it, and so all of them wait when one is told to."""

    def __init__(
        self,
        url: str,
        key: str | None,
        model: str,
        *,
        concurrency: int,
        stop: threading.Event,
        warn: Callable[[str], None],
    ) -> None:
        address = web_address(url, "--base-url must look like http://127.0.0.1:8080/v1.")
        if key and not (key.isascii() and key.isprintable()):
            raise BadArgument("OPENAI_API_KEY holds characters that no key has.")
        self.url, self.model = str(address.copy_with(userinfo=b"", query=None)), model
        self.concurrency, self.stop = concurrency, stop
        self._key, self._warn = key, warn
        self._api = openai.OpenAI(
            base_url=url,
            # The library insists on a key, and a local server needs none.
            api_key=key or "none",
            max_retries=0,
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10),
            http_client=openai.DefaultHttpxClient(
                # The texts go to the address that the user was told of, and to no other.
                follow_redirects=False,
                trust_env=trusts_environment(address),
            ),
        )
        self._lock = threading.Lock()
        self._unsupported: set[str] = set()
        self._has_answered = False
        self._width, self._resume_at, self._rate_limits = float(concurrency), 0.0, 0

    def close(self) -> None:
        self._api.close()

    @property
    def width(self) -> int:
        """How many requests to have under way. A wrong key or model should cost only one."""
        return int(self._width) if self._has_answered else 1

    def ask(self, prompt: Prompt, schema: dict[str, Any]) -> Reply:
        failures = 0
        while True:
            self._wait_for_turn()
            options = self._options(schema)
            try:
                return self._send(prompt, options)
            except openai.APIConnectionError as error:
                cause = str(error.__cause__ or error).rstrip(".") or "no answer"
                failure: ServerError = ServerError(f"No answer from {self.url}: {cause}. Check --base-url.")
                # A request that timed out may have been paid for.
                if not self._has_answered or isinstance(error, openai.APITimeoutError):
                    raise failure from None
            except openai.APIStatusError as error:
                status, detail = error.status_code, f"{error.code} {error.param} {_words(error)}"
                if status == 429 and "insufficient_quota" not in f"{detail} {error.type}":
                    self._slow_down(error)
                    continue
                if status in (400, 403, 422, 500, 501) and self._do_without(options, detail):
                    continue
                if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(detail)):
                    if not prompt.examples:
                        return Reply(error="Too long for the model.")
                    prompt = prompt._replace(examples=[])
                    continue
                if status == 400 and _FILTERED.search(detail):
                    return Reply(error="Refused by the server's content filter.")
                failure = self._explained(error)
                if status < 500 and status != 408:
                    raise failure from None
            if (failures := failures + 1) >= MOST_FAILURES:
                raise failure
            if self.stop.wait(FIRST_PAUSE * 2**failures):
                raise Stopped

    def _wait_for_turn(self) -> None:
        while not self.stop.wait(max(0, self._resume_at - time.monotonic())):
            if time.monotonic() >= self._resume_at:
                return
        raise Stopped

    def _options(self, schema: dict[str, Any]) -> dict[str, Any]:
        form = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        wanted = {
            "response_format": form,
            "logprobs": True,
            "top_logprobs": 5,
            "temperature": 0,
            "max_completion_tokens": MOST_TOKENS,
        }
        return {name: value for name, value in wanted.items() if name not in self._unsupported}

    def _send(self, prompt: Prompt, options: dict[str, Any]) -> Reply:
        messages: Any = prompt.messages
        create = self._api.chat.completions.with_raw_response.create
        body = create(model=self.model, messages=messages, **options).http_response.content
        try:
            completion = _Completion.model_validate_json(body)
        except ValidationError:
            if self._has_answered:
                return Reply(error="The server's answer was no chat completion.")
            raise NoAnswer(f"{self.url} answers with no chat completion. Check --base-url.") from None
        with self._lock:
            self._has_answered, self._rate_limits = True, 0
            self._width = min(self.concurrency, self._width + 1 / self._width)
        return _reply(completion)

    def _do_without(self, options: dict[str, Any], detail: str) -> bool:
        for name, (pattern, warning) in _OPTIONAL.items():
            if name in options and re.search(pattern, detail, re.I):
                with self._lock:
                    if warning and name not in self._unsupported:
                        self._warn(warning)
                    self._unsupported |= {name, "top_logprobs"} if name == "logprobs" else {name}
                return True
        return False

    def _slow_down(self, error: openai.APIStatusError) -> None:
        asked = 0.0
        for header, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
            with suppress(KeyError, ValueError):
                asked = float(error.response.headers[header]) * unit
        with self._lock:
            now = time.monotonic()
            # Requests that were refused together count once.
            if now >= self._resume_at:
                self._rate_limits += 1
                self._width = max(1, self._width / 2)
            if self._rate_limits >= MOST_RATE_LIMITS or asked > LONGEST_PAUSE:
                raise ServerError(f"{self.url} keeps to its rate limit: {self._quoted(error)} Try later.")
            pause = asked if asked > 0 else FIRST_PAUSE * 2 ** (self._rate_limits - 1)
            self._resume_at = max(self._resume_at, now + pause * random.uniform(1, 1.2))

    def _explained(self, error: openai.APIStatusError) -> ServerError:
        status, detail = error.status_code, self._quoted(error)
        if status == 401:
            cause = "refused the key in OPENAI_API_KEY" if self._key else "needs a key in OPENAI_API_KEY"
            return ServerError(f"{self.url} {cause}: {detail}")
        if status == 404 or error.code == "model_not_found":
            return ServerError(
                f"{self.url} has no model {self.model!r}: {detail} Check --model, and --base-url, which "
                "usually ends in /v1."
            )
        if status < 400:
            return ServerError(f"{self.url} points to another address. Give that one as --base-url.")
        kind = ServerError if status in (402, 403, 405, 429) else NoAnswer
        return kind(f"{self.url} answered {status}: {detail}")

    def _quoted(self, error: openai.APIStatusError) -> str:
        words = _words(error).replace(self._key, "(the key)") if self._key else _words(error)
        return f"{words[:200].rstrip('.')}."


def _words(error: openai.APIStatusError) -> str:
    body = error.body
    if isinstance(body, dict):
        body = body.get("message") or body.get("detail") or body
    return " ".join(str(body or error.response.reason_phrase).split())


def _reply(answer: _Completion) -> Reply:
    error = None
    if (refusal := answer.message.get("refusal")) or answer.finish_reason == "content_filter":
        error = f"Refused: {refusal or 'by the content filter.'}"
    tokens: tuple[Token, ...] = ()
    # The answer is still good without them.
    with suppress(ValueError, TypeError):
        tokens = tuple(
            Token(one.text, one.logprob, {other.text: other.logprob for other in one.top_logprobs or ()})
            for one in map(_Logprob.model_validate, answer.logprobs)
        )
    return Reply(answer.text or "", tokens, error, answer.tokens_in or 0, answer.tokens_out or 0)
