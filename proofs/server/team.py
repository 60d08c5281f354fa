"""A folder with servers in it, and a client that holds every reply against the OpenAPI document."""

import http.client
import json
import os
import re
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
SAYSO = os.environ.get("SAYSO", str(ROOT / "target/debug/sayso"))
DOCUMENT = json.loads((ROOT / "crates/sayso-server/openapi.json").read_text("utf-8"))
POLICY = "Never force-push. Ask before sending email.\n"
CODE = 'model = "none"\n[tools]\nask = ["mail"]\ndeny = ["drop"]\n'
MAIL = {"tool": "send_email", "arguments": {"to": "press@example.org"}}


def need(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("SAYSO_TEST_EVERYTHING") else pytest.skip)(f"{what} is not installed")


def until(probe, seconds=60):
    end = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < end, "it never came"
        time.sleep(0.05)
    return found


def conform(method, path, status, reply):
    """Returns the id of the operation."""
    route = next(own for own in DOCUMENT["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", own), path.split("?")[0]))
    operation = DOCUMENT["paths"][route][method.lower()]
    response = operation["responses"][str(status)]
    response = DOCUMENT["components"]["responses"][str(status)] if "$ref" in response else response
    [content] = response["content"].values()
    jsonschema.Draft202012Validator({**content["schema"], "components": DOCUMENT["components"]}).validate(reply)
    return operation["operationId"]


class Server:
    def __init__(self, team, arguments, folder):
        self.log = team.folder / f"log-{len(team.servers)}"
        with self.log.open("w") as log:
            command = [SAYSO, "serve", *(() if "--listen" in arguments else ("--listen", "127.0.0.1:0")), *arguments]
            self.process = subprocess.Popen(command, cwd=team.folder / folder, env=team.env, stderr=log)
        self.operations = set()

    def ready(self):
        def listening():
            assert self.process.poll() is None, self.log.read_text()
            return next((own["url"] for own in self.events() if own["message"] == "listening"), None)

        self.url = until(listening)
        self.address = self.url.removeprefix("http://")
        return self

    def events(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def send(self, path, token=None, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection(self.address, timeout=60)
        text = body if isinstance(body, str | bytes | None) else json.dumps(body)
        try:
            connection.request(
                "GET" if body is None else "POST",
                path,
                text,
                headers | ({"Authorization": f"Bearer {token}"} if token else {}),
            )
            response = connection.getresponse()
            return response, response.read().decode()
        finally:
            connection.close()

    def call(self, path, token=None, body=None, status=200, **headers):
        response, text = self.send(path, token, body, **headers)
        reply = json.loads(text) if "json" in response.headers["Content-Type"] else text
        assert response.status == status, reply
        self.operations.add(conform("GET" if body is None else "POST", path, status, reply))
        return reply

    def check(self, token, call, **headers):
        return self.call("/v1/check", token, {"tool": call} if isinstance(call, str) else call, **headers)

    def metric(self, name):
        found = re.search(rf"^sayso_{re.escape(name)} (\S+)$", self.call("/metrics"), re.MULTILINE)
        return float(found[1]) if found else 0


class Team:
    def __init__(self, folder):
        self.folder, self.servers = folder, []
        self.env = {"HOME": str(folder), "SAYSO_HOME": str(folder / "state")}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def sayso(self, *arguments, status=0, folder=".", text="", **env):
        options = {"input": text, "capture_output": True, "text": True, "timeout": 120}
        result = subprocess.run([SAYSO, *arguments], cwd=self.folder / folder, env=self.env | env, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout.strip() or result.stderr

    def token(self, name, policy=None):
        return self.sayso(
            "token", "create", "--role", "agent", "--name", name, *(["--policy", policy] if policy else [])
        )

    def approver(self):
        return self.sayso("token", "create", "--role", "approver", "--name", "on-call")

    def start(self, *arguments, folder="."):
        self.servers.append(Server(self, arguments, folder))
        return self.servers[-1]

    def serve(self, *arguments, policy=None, settings=None):
        for flag, name, text in [("--policy", "rules.md", policy), ("--config", "rules.toml", settings)]:
            if text:
                self.write(name, text)
                arguments += (flag, name)
        return self.start(*arguments).ready()

    def records(self):
        return [json.loads(line) for line in self.sayso("log", "--json").splitlines() if line.startswith("{")]
