"""An OpenAI-compatible server on loopback, whose answers a test decides."""

import json
import math
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    path: str
    key: str
    body: dict

    @property
    def text(self):
        return json.loads(self.body["messages"][-1]["content"])["text"]

    @property
    def examples(self):
        """Each one's text with its answer."""
        turns = [json.loads(message["content"]) for message in self.body["messages"][1:-1]]
        return {item["text"]: answer for item, answer in zip(turns[::2], turns[1::2], strict=True)}


def completion(content, probability=None, **message):
    tokens = probability and {"content": [{"token": content, "logprob": math.log(probability)}]}
    choice = {"message": {"role": "assistant", "content": content, **message}, "logprobs": tokens}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 5}}, {}


def failure(status, message, code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def first_word(request):
    return completion(json.dumps({"label": request.text.split()[0]}), 0.8)


class MockModel(ThreadingHTTPServer):
    """`answer` gives each request's status, body and headers, or None to drop the connection."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = first_word
        self.requests, self.paid = [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, self.headers["authorization"].removeprefix("Bearer "), sent)
        self.server.requests.append(request)
        if (answer := self.server.answer(request)) is None:
            return
        status, body, headers = answer
        if status == 200:
            self.server.paid.append(request)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "content_type": "application/json",
            "content_length": len(content),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
