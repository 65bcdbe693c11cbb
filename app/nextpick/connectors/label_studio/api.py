"""The few calls to Label Studio that the connector makes."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from nextpick.client.connection import trusts_environment
from nextpick.client.errors import NextpickError

_PAGE_SIZE = 500
# One list serves for the tasks and for their annotations.
_TASK_FIELDS = (
    "id,data,is_labeled,predictions,annotations,result,was_cancelled,updated_at,completed_by,created_username"
)
_MOST_FILE_BYTES = 64 * 2**20
# Whoever imports tasks chooses these paths, and the token must not fetch anything else for them.
_FILE_PATH = re.compile(
    rb"/((data/(upload|local-files)|storage-data/uploaded|(tasks|projects)/\d+/(resolve|presign))(/.*)?)$"
)


class LabelStudioError(NextpickError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class LabelStudioDown(LabelStudioError):
    """Trying again later may work."""


class _NotFound(LabelStudioError):
    pass


_BY_STATUS = {404: _NotFound, 429: LabelStudioDown}


class _Token(httpx.Auth):
    """A legacy token is sent as it is. A personal one is a JWT that buys access for five minutes."""

    def __init__(self, token: str, base: httpx.URL) -> None:
        self._token, self._refresh = token, base.join("api/token/refresh/")
        self._personal = token.count(".") == 2
        self._header = None if self._personal else f"Token {token}"

    def sync_auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._header is not None:
            request.headers["Authorization"] = self._header
            if (yield request).status_code != 401 or not self._personal:
                return
        answer = yield httpx.Request(
            "POST", self._refresh, json={"refresh": self._token}, extensions=request.extensions
        )
        if answer.is_success:
            answer.read()
            request.headers["Authorization"] = self._header = f"Bearer {_json(answer)['access']}"
            yield request


class LabelStudio:
    """One project."""

    def __init__(self, url: str, token: str, project: int) -> None:
        base, token = _base(url), token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise LabelStudioError("Label Studio's token is empty or holds characters that no token has.")
        self.url, self.project_id, self._path = base, project, f"api/projects/{project}/"
        self._http = httpx.Client(
            base_url=base,
            auth=_Token(token, base),
            timeout=httpx.Timeout(300, connect=10),
            trust_env=trusts_environment(base),
        )

    def close(self) -> None:
        self._http.close()

    def project(self) -> tuple[dict[str, Any], datetime | None]:
        """The project, and the time by Label Studio's own clock."""
        try:
            response = self._send("GET", self._path)
        except _NotFound:
            raise LabelStudioError(f"{self.url} shows this token no project {self.project_id}.") from None
        date = response.headers.get("date")
        return _json(response), parsedate_to_datetime(date) if date else None

    def change_project(self, **settings: Any) -> None:
        self._send("PATCH", self._path, json=settings)

    def tasks(self, updated_since: datetime | None) -> Iterator[dict[str, Any]]:
        """Paged by id: with page numbers, a deletion meanwhile would hide a task."""
        filters = []
        if updated_since is not None:
            time = f"{updated_since:%Y-%m-%dT%H:%M:%S.%fZ}"
            filters.append(_filter("updated_at", "greater_or_equal", "Datetime", time))
        last = 0
        while True:
            items = [*filters, _filter("id", "greater", "Number", last)]
            query = {"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]}
            params = {"project": self.project_id, "page_size": _PAGE_SIZE, "query": json.dumps(query)}
            params |= {"fields": "all", "include": _TASK_FIELDS}
            page = _json(self._send("GET", "api/tasks/", params=params))
            yield from page["tasks"]
            if len(page["tasks"]) >= page["total"]:
                return
            last = page["tasks"][-1]["id"]

    def copy_task(self, task: str, more: dict[str, Any]) -> str | None:
        """A new task for one annotation, with that task's data and `more`. None if that one is gone."""
        try:
            data = _json(self._send("GET", f"api/tasks/{task}/", params={"resolve_uri": "false"}))["data"]
        except _NotFound:
            return None
        body = {"project": self.project_id, "data": data | more, "overlap": 1}
        return str(_json(self._send("POST", "api/tasks/", json=body))["id"])

    def delete_task(self, task: str) -> None:
        with suppress(_NotFound):
            self._send("DELETE", f"api/tasks/{task}/")

    def versions(self) -> dict[str, int]:
        """How many predictions each model version has."""
        counts: dict[str, int] = _json(self._send("GET", f"{self._path}model-versions/"))
        return counts

    def delete_version(self, version: str) -> None:
        self._send("DELETE", f"{self._path}model-versions/", json={"model_version": version})

    def add_prediction(self, task: int, version: str, score: float, result: list[dict[str, Any]]) -> None:
        """One at a time, because the bulk import drops a prediction with no result, and says nothing."""
        body = {"task": task, "model_version": version, "score": score, "result": result}
        self._send("POST", "api/predictions/", json=body)

    def own_file(self, reference: str) -> httpx.URL | None:
        """Where we reach a file that Label Studio keeps, and serves only with a token.

        Label Studio names itself as browsers reach it (LABEL_STUDIO_HOST), so only the path counts.
        """
        try:
            url = self.url.join(reference)
        except httpx.InvalidURL:
            return None
        path, mark, query = url.raw_path.partition(b"?")
        found = _FILE_PATH.search(path)
        if found is None or url.scheme not in ("http", "https") or ".." in re.split(r"[/\\]", url.path):
            return None
        return self.url.copy_with(raw_path=self.url.raw_path + found[1] + mark + query)

    def download(self, url: httpx.URL) -> bytes:
        content = bytearray()
        try:
            with self._http.stream("GET", url, follow_redirects=True) as response:
                # One file that always fails must not pass for an outage, which would stop every sync.
                if not response.is_success:
                    raise LabelStudioError(f"Label Studio answered {response.status_code} for its file.")
                for piece in response.iter_bytes():
                    content += piece
                    if len(content) > _MOST_FILE_BYTES:
                        raise LabelStudioError(f"Its file has more than {_MOST_FILE_BYTES:,} bytes.")
        except httpx.RequestError as error:
            raise self._down(error) from None
        return bytes(content)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.RequestError as error:
            raise self._down(error) from None
        status = response.status_code
        if response.is_success:
            return response
        if status == 401:
            detail = "Copy a current one from its page Account & Settings."
            raise LabelStudioError(f"Label Studio refuses the token. {detail}", status)
        cause = response.headers.get("location") or " ".join(response.text.split())[:300]
        kind = LabelStudioDown if status >= 500 else _BY_STATUS.get(status, LabelStudioError)
        raise kind(f"Label Studio answered {method} /{path} with {status}: {cause}", status)

    def _down(self, error: httpx.RequestError) -> LabelStudioDown:
        cause = str(error).rstrip(".") or type(error).__name__
        return LabelStudioDown(f"No answer from Label Studio at {self.url}: {cause}.")


def _base(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise LabelStudioError("Label Studio's URL must look like http://127.0.0.1:8080.")
    # People paste the address of the project's page.
    return url.copy_with(path=re.sub(r"(/projects(/.*)?|/)$", "", url.path) + "/", query=None, fragment=None)


def _filter(field: str, operator: str, kind: str, value: object) -> dict[str, object]:
    return {"filter": f"filter:tasks:{field}", "operator": operator, "type": kind, "value": value}


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise LabelStudioError(
            f"{response.url.netloc.decode()} does not answer as Label Studio does."
        ) from None
