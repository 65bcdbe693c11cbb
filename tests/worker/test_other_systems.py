"""What Windows lacks or refuses, imitated on this system."""

import mimetypes
import mmap
import os
import signal
from types import SimpleNamespace

import numpy as np
import pytest

from nextpick_server.backups.service import back_up
from nextpick_server.store.layers import Chunk, Layer
from nextpick_tools.cli.signals import cleaning_up_on_signals
from nextpick_worker.data import cache
from nextpick_worker.runtime import supervisor


def test_commands_need_neither_sighup_nor_sigkill(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    monkeypatch.delattr(signal, "SIGKILL")
    with cleaning_up_on_signals():
        assert callable(signal.getsignal(signal.SIGTERM))
    assert "memory" in supervisor._cause(-9)


def test_a_backup_is_flushed_through_a_handle_that_can_write(start_service, tmp_path, monkeypatch):
    service, flushed = start_service(worker=False), []
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append(os.write(file, b"")))
    back_up(service.db, tmp_path / "backup.db")
    assert flushed


def test_the_cache_needs_no_madvise_and_resizes_no_mapped_file(tmp_path, monkeypatch):
    class GrowingMap(mmap.mmap):
        madvise = None

        def __new__(cls, file, size):
            os.ftruncate(file, size)
            return super().__new__(cls, file, size)

    monkeypatch.setattr(cache, "mmap", SimpleNamespace(mmap=GrowingMap))
    monkeypatch.setattr(cache, "sys", SimpleNamespace(platform="win32"))
    copy = cache.LayerCopy(Layer(1, "embedding", "uid", {"shape": [2]}), tmp_path)
    copy._file.truncate = lambda _: pytest.fail("The file is mapped.")
    copy.make_room(1)
    copy.apply(Chunk(np.arange(1), np.ones((1, 2), np.float32)), 1)
    copy.make_room(2)
    copy.release_memory()
    assert copy.dense(2).tolist() == [[1, 1], [0, 0]]


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(start_service):
    mimetypes.add_type("text/plain", ".js")
    with start_service(worker=False).client() as http:
        assert http.get("/dashboard/pools/pool.js").headers["content-type"].startswith("text/javascript")
