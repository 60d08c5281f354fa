"""A model on loopback that makes a fixed list of tool calls, one a turn, and notes what it is told."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from apis import Api, Call, Json


@dataclass
class Model:
    api: Api
    calls: Sequence[Call]
    url: str = ""
    results: list[str] = field(default_factory=list)
    """What the host reported back for each call so far, as JSON text."""

    def answer(self, request: Json) -> str:
        results = self.api.results(request)
        # Hosts also ask for titles and summaries. Those requests offer no tools and must not move the script on.
        if not request.get("tools"):
            return "".join(self.api.stream(None))
        self.results = [json.dumps(result) for result in results]
        return "".join(self.api.stream(self.calls[len(results)] if len(results) < len(self.calls) else None))


@contextmanager
def serve(api: Api, calls: Sequence[Call]) -> Iterator[Model]:
    model = Model(api, calls)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if not urlsplit(self.path).path.endswith(api.path):
                self.send_error(404)
                return
            body = model.answer(json.loads(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
