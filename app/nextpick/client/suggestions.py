"""Labels that a language model or a rule proposes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nextpick.batching import batched
from nextpick.client.connection import Connection, pool_path
from nextpick.schemas.jobs import Job
from nextpick.schemas.suggestions import StoredSuggestion, SuggestionsAccepted

_PER_REQUEST = 10_000


class SuggestionCalls(Connection):
    def add_suggestions(
        self,
        pool: str,
        source: str,
        suggestions: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
        *,
        class_epoch: int | None = None,
    ) -> SuggestionsAccepted:
        """`{id: label}`, or entries with `id`, `label` and maybe `confidence` or `error`.

        None withdraws one. They go 10,000 at a time, and sending them again after an error is safe.
        """
        if isinstance(suggestions, Mapping):
            suggestions = ({"id": item, "label": label} for item, label in suggestions.items())
        total = SuggestionsAccepted(recorded=0, unchanged=0, errors=0)
        for some in batched(suggestions, _PER_REQUEST):
            body = {"source": source, "suggestions": some, "class_epoch": class_epoch}
            answer = self._call(SuggestionsAccepted, "POST", pool_path(pool, "/suggestions"), body)
            total.recorded += answer.recorded
            total.unchanged += answer.unchanged
            total.errors += answer.errors
        return total

    def suggestions(self, pool: str, source: str) -> Iterator[StoredSuggestion]:
        """All that a source has answered, its errors included."""
        return self._pages(StoredSuggestion, pool_path(pool, "/suggestions"), source=source, limit=1000)

    def start_asking(self, pool: str, source: str, limit: int = 100, *, strategy: str = "auto") -> Job:
        """A job that picks the items to ask a source about next, each with its nearest labelled examples."""
        body = {"source": source, "limit": limit, "strategy": strategy}
        return self._call(Job, "POST", pool_path(pool, "/suggestions/next"), body)

    def delete_suggestions(self, pool: str, source: str) -> SuggestionsAccepted:
        """Withdraw all of a source's."""
        path = pool_path(pool, "/suggestions")
        return self._call(SuggestionsAccepted, "DELETE", path, query={"source": source})
