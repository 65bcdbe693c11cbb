"""The folder of a `Learner` that was given none. It stays once it holds a label."""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

from nextpick.client import Client


class NewFolder:
    def __init__(self) -> None:
        self.path = Path(
            tempfile.mkdtemp(prefix=time.strftime("nextpick-labels-%Y%m%d-%H%M-"), dir=Path.cwd())
        )
        self._is_named = self._is_unused = False

    def keep(self) -> None:
        if not self._is_named:
            self._is_named = True
            sys.stderr.write(f"The labels are kept in {self.path}. To go on later, give that as `folder`.\n")

    def check_use(self, client: Client) -> None:
        """Before the service stops. Labels may have come through `Learner.client` too."""
        if self._is_named or any(any(client.label_history(pool.name)) for pool in client.pools()):
            self.keep()
        else:
            self._is_unused = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_unused:
            shutil.rmtree(self.path)
