"""Prints the request that the official `typesafe-sdk` sends to a server on loopback, for CI to compare."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from typesafe_sdk import Choice, Noul, Score, TypeSafeBadRequestError, TypeSafeClient


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        print(json.dumps({"path": self.path, "authorization": self.headers["authorization"], "body": body}, indent=1))
        self.send_error(400)


server = HTTPServer(("127.0.0.1", 0), Recorder)
Thread(target=server.handle_request).start()
client = TypeSafeClient(api_key="test-key", base_url=f"http://127.0.0.1:{server.server_port}", model="jev-latest")
with suppress(TypeSafeBadRequestError):
    client.system_one(
        state={"subject": "Café closed", "visits": 3},
        questions={
            "plain": Noul(instructions="Is it urgent?"),
            "described": Noul(instructions="Is it new?", criteria={"true": "Not seen", "false": "Seen"}),
            "bare": Choice(instructions="Whose is it?", criteria={"sales": None, "repairs": None}),
            "labelled": Choice(instructions="Where?", criteria={"in": "Indoors", "out": "Outdoors"}),
            "level": Score(instructions="How bad?", criteria=["mild", "grave"]),
        },
    )
