"""A worker's disk that is too small for all its pools."""

import errno
import os

from tests.support.api import ApiPool, blobs


def test_two_pools_take_turns_on_a_disk_that_holds_one(start_service, monkeypatch):
    def fallocate(file, offset, size):
        folder = os.path.dirname(os.readlink(f"/proc/self/fd/{file}"))  # noqa: PTH115, PTH120
        with os.scandir("/proc/self/fd") as links:
            files = {s.st_ino: s.st_size for link in links if _lies_in(link, folder) and (s := link.stat())}
        if any(files.values()):
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, offset, size)

    real = os.posix_fallocate
    monkeypatch.setattr(os, "posix_fallocate", fallocate)
    service = start_service(worker=False)
    with service.client() as http:
        pools = [ApiPool(http), ApiPool(http)]
        for pool in pools:
            pool.upload(blobs(30))
        for pool in pools * 2:
            job = pool.start_job(strategy="coreset")
            service.run_jobs()
            done = pool.finish(job)
            assert (done["state"], done["attempt"], done["diagnostics"]["chunks_fetched"]) == (
                "succeeded",
                1,
                1,
            )


def _lies_in(link, folder):
    target = os.path.realpath(link)
    return target.startswith(folder) and target.endswith("(deleted)")
