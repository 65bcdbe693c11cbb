"""As much of the Hugging Face hub as a download needs, on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.requests = {}, []
        self.is_silent, self.closing = False, threading.Event()

    def publish(self, folder):
        """Makes the folder the newest commit of every model."""
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        self.commits[commit] = Path(folder)
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server, self.path.partition("?")[0].strip("/").split("/")
        hub.requests.append((self.path, self.headers["User-Agent"]))
        if hub.is_silent:
            hub.closing.wait()
            return
        commit = next((part for part in parts if part in hub.commits), [*hub.commits][-1])
        folder = hub.commits[commit]
        if "resolve" in parts:
            body = (folder / parts[-1]).read_bytes()
        elif "tree" in parts:
            body = json.dumps([_entry(path) for path in folder.iterdir()]).encode()
        else:
            body = json.dumps({"id": "/".join(parts[2:4]), "sha": commit}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", _blob_id(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def _entry(path):
    return {
        "type": "file",
        "path": path.name,
        "size": path.stat().st_size,
        "oid": _blob_id(path.read_bytes()),
    }
