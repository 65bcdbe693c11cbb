"""Starts the project's processes by forking one that has done their imports, which take seconds each time.

Run as a module, this is the server. `Forked` is its client, and stands in for `subprocess.Popen`.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

COMMAND_IMPORTS = ["nextpick_tools.cli.main", "nextpick_worker.runtime.hosting"]
WORKER_IMPORTS = [
    "nextpick_worker.jobs.goals.step",
    "nextpick_worker.jobs.groups",
    "nextpick_worker.jobs.selection",
    "nextpick_worker.runtime.live_embedding",
    "nextpick_worker.runtime.rq_loop",
]


@cache
def address(name, environment):
    """Of a server that lives as long as this process. The API's is apart from the workers', for torch."""
    folder = tempfile.mkdtemp(prefix="nextpick-fork-")
    atexit.register(shutil.rmtree, folder)
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as listener:
        listener.bind(f"{folder}/{name}")
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        server = subprocess.Popen(
            command, env=dict(environment), stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        )
    atexit.register(server.communicate)
    return f"{folder}/{name}"


class Forked:
    """`python -m MODULE ARGUMENTS`, with `files` as its standard streams. It is no child of the caller."""

    stdin = returncode = None

    def __init__(self, server, imports, args, env, cwd, files, workers=None):
        self.args = args
        self._connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._connection.connect(server)
        order = {"imports": imports, "args": args, "env": env, "cwd": str(cwd), "workers": workers}
        socket.send_fds(self._connection, [b"\n"], files)
        self._connection.sendall(json.dumps(order).encode() + b"\n")
        self.pid = self._number()

    def _number(self):
        answer = self._connection.recv(4, socket.MSG_WAITALL)
        assert answer, "The fork server has ended."
        return int.from_bytes(answer, signed=True)

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._connection, select.POLLIN)
            if not waiting.poll(None if timeout is None else 1000 * timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._connection:
                self.returncode = self._number()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.wait()


def _fork_workers_too(server, imports, parents):
    """In a supervisor. The folder `parents` tells by a worker's pid whose it is."""

    def start(command, **options):
        if "nextpick_worker.runtime.process" not in command:
            return popen(command, **options)
        source, sink = os.pipe()
        args = command[command.index("-m") + 1 :]
        child = Forked(server, imports, args, dict(os.environ), Path.cwd(), [source, 1, 2])
        os.close(source)
        child.stdin = os.fdopen(sink, "w")
        (Path(parents) / str(child.pid)).write_text(str(os.getpid()))
        return child

    popen, subprocess.Popen = subprocess.Popen, start


def _serve(listener):
    """Returns only in a new process, with its order."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        connection = listener.accept()[0]
        files = socket.recv_fds(connection, 1, 3)[1]
        with connection.makefile() as lines:
            order = json.loads(lines.readline())
        for name in order["imports"]:
            importlib.import_module(name)
        gc.freeze()
        if not os.fork():
            listener.close()
            _fork_and_report(connection, files)
            return order
        connection.close()
        for file in files:
            os.close(file)
    os._exit(0)


def _fork_and_report(connection, files):
    """The parent stays to tell the client the child's pid, and then its status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    for number, file in enumerate(files):
        if not pid:
            os.dup2(file, number)
        os.close(file)
    if pid:
        os.closerange(0, 3)
        with suppress(OSError):
            connection.sendall(pid.to_bytes(4))
            connection.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
        os._exit(0)
    connection.close()


def main():
    # A worker's imports may be the tests' own.
    sys.path.append(str(Path(__file__).parents[2]))
    order = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    tempfile.tempdir, sys.argv = None, order["args"]
    if order["workers"]:
        _fork_workers_too(*order["workers"])
    ending = [1]
    # It runs after the exit handlers that the command registers.
    atexit.register(_exit_now, ending)
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        ending[0] = 0
    except SystemExit as ended:
        ending[0] = ended.code if isinstance(ended.code, int) else int(ended.code is not None)
        raise


def _exit_now(status):
    """A native library's destructor would wait for threads that the fork did not copy."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(*status)


if __name__ == "__main__":
    main()
