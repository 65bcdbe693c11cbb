"""The job that prepares an embedder for exports. It is a worker's, since it needs torch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from nextpick_server.work.job_kind import Inputs, JobKind


@dataclass(frozen=True)
class PackageInputs(Inputs):
    embedder: dict[str, Any] = field(default_factory=dict)
    for_words: bool = False
    """A model for spans reads the states of the embedder's tokens."""

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()
        return f"{self.embedder.get('tuned', '')}{digest}"


PACKAGE = JobKind("package", "embedding_package:run_packaging", PackageInputs, is_heavy=lambda *_: False)
