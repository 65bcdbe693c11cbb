"""A webhook receiver on loopback."""

import base64
import json
import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Delivery:
    path: str
    headers: dict
    body: bytes

    @property
    def job(self):
        return json.loads(self.body)["data"]


class Receiver(ThreadingHTTPServer):
    """`answer` gives the status and headers for each delivery."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.token = secrets.token_hex(12)
        self.url = f"http://{self.host}/hook/{self.token}"
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.deliveries = []
        self.answer = lambda delivery: (204, {})
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    @property
    def webhook(self):
        return {"url": self.url, "secret": self.secret}

    def handle_error(self, request, client_address):
        """A sender that has been killed, or has given up, is part of the tests."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        delivery = Delivery(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.deliveries.append(delivery)
        status, headers = self.server.answer(delivery)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
