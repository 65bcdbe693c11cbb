"""A connection to a server of the test's own that the test can cut."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

import httpx


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Passer)
        self.url, self.target, self.up = (
            f"http://127.0.0.1:{self.server_address[1]}",
            httpx.URL(url).port,
            True,
        )
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Passer(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as far:
            other = {self.request: far, far: self.request}
            while ready := select.select(list(other), [], [])[0]:
                if not (content := ready[0].recv(65_536)) or not self.server.up:
                    return
                other[ready[0]].sendall(content)
