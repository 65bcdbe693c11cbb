"""Proxies. Those in front of Postgres can take the place of a `Postgres` in a test."""

import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.servers import NotInstalled, free_port, wait_until


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _program(name):
    if (path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")) is None:
        raise NotInstalled(f"{name} is not installed")
    return path


class _Middleman:
    def new_database(self):
        return self.behind.new_database().replace(f":{self.behind.port}/", f":{self.port}/")


class Relay(_Middleman):
    """A TCP proxy that can get stuck."""

    def __init__(self, behind):
        self.behind = behind
        self.passes_new = True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._flowing, self._stuck = set(), []
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """The open connections stay open at both ends, and pass nothing more. Gives their number."""
        count, self._flowing = len(self._flowing), set()
        return count

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pass, args=self._listener.accept()[:1], daemon=True).start()

    def _pass(self, near):
        with suppress(OSError):
            ends = near, socket.create_connection(("127.0.0.1", self.behind.port))
            for end in ends:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.passes_new:
                self._flowing.add(ends)
            with suppress(OSError):
                while (source := select.select(ends, [], [])[0][0]) and ends in self._flowing:
                    if not (data := source.recv(2**16)):
                        break
                    ends[source is near].sendall(data)
                else:
                    self._stuck += ends
                    return
            self._flowing.discard(ends)
            ends[1].close()
        near.close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for end in (self._listener, *self._stuck):
            end.close()


class PgBouncer(_Middleman):
    """In transaction mode, and otherwise as it comes."""

    def __init__(self, behind, sessions=20):
        self._program = _program("pgbouncer")
        self.behind, self.port = behind, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="nextpick-pgbouncer-"))
        self._folder.chmod(0o755)
        (self._folder / "users").write_text('"nextpick" ""\n')
        (self._folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={behind.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {sessions}\n"
            # The default is 15 seconds, through which a restarted Postgres would seem to be down.
            "server_login_retry = 1\n"
        )
        self.start()

    def start(self):
        # It refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        self.process = subprocess.Popen([self._program, "--quiet", "ini"], cwd=self._folder, user=user)
        wait_until(lambda: _listens(self.port), "PgBouncer")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)


class Nginx:
    """Shows the service under a prefix, and is otherwise as it comes."""

    def __init__(self, service_url, prefix):
        program, port = _program("nginx"), free_port()
        self.url = f"http://127.0.0.1:{port}{prefix}"
        self._folder = Path(tempfile.mkdtemp(prefix="nextpick-nginx-"))
        self._folder.chmod(0o755)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (self._folder / "conf").write_text(
            f"daemon off; master_process off; pid pid; error_log log; events {{}} http {{ access_log off; "
            f"{scratch} server {{ listen 127.0.0.1:{port}; location {prefix}/ {{ "
            f"proxy_pass {service_url}/; proxy_set_header X-Forwarded-Prefix {prefix}; }} }} }}"
        )
        self.process = subprocess.Popen([program, "-p", self._folder, "-c", "conf", "-e", "log"])
        wait_until(lambda: _listens(port), "nginx")

    def close(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._folder)
