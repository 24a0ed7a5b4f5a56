"""A service on loopback that logs its requests, notes every wrong one, and fails on demand."""

import json
import threading
import time
import traceback
from collections import deque
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

STALL_SECONDS = 1.0


class StandIn:
    """A subclass answers in `handle`, with (status, body) or (status, body, headers).

    A fault is a status, "stall", "hang up", or "lose" to do the work and drop the answer. They are
    taken from `faults`, and then from `trouble(request)`. An exception in `handle` is a wrong
    request, and fails the test when the stand-in is closed.
    """

    def __init__(self, shop=None):
        self.shop, self.requests, self.mistakes = shop, [], []
        self.faults, self.trouble, self.lock = deque(), lambda request: None, threading.RLock()
        self.retry_after = "0"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in, self._server.handle_error = self, lambda *_: None
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.mistakes, "\n".join(self.mistakes[:3])

    def handle(self, request):
        raise NotImplementedError

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            fault = self.faults.popleft() if self.faults else self.trouble(request)
            if isinstance(fault, int):
                return fault, "trouble", {"Retry-After": self.retry_after} if fault == 429 else {}
            if isinstance(fault, tuple):
                return fault
            try:
                answer = self.handle(request) if fault in (None, "lose") else None
            except Exception:
                self.mistakes.append(traceback.format_exc())
                return 418, "a wrong request"
        if fault == "stall":
            time.sleep(STALL_SECONDS)
        return None if fault else answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def serve(self):
        stand_in, url = self.server.stand_in, urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        request = SimpleNamespace(
            method=self.command,
            path=url.path,
            query=dict(parse_qsl(url.query)),
            headers=self.headers,
            body=self.rfile.read(length),
        )
        if len(request.body) < length or (answer := stand_in.answer(request)) is None:
            self.close_connection = True
            return
        status, body, headers = (*answer, {})[:3]
        self.send_response_only(status)
        if stand_in.shop:
            self.send_header("Date", format_datetime(stand_in.shop.now, usegmt=True))
        if isinstance(body, dict | list | str):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        whole = isinstance(body, bytes)
        self.send_header(*(("Content-Length", len(body)) if whole else ("Connection", "close")))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if whole else body:
            self.wfile.write(piece * (self.command != "HEAD"))

    do_GET = do_POST = do_PATCH = do_HEAD = serve
