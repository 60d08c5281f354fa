"""Loads one `sayso serve` over loopback, on each store and with the judge. Usage: server.py SAYSO"""

import json
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAYSO = str(Path(sys.argv[1]).resolve())
CONNECTIONS = 32
SETTINGS = """
model = "none"
tools.deny = ["drop_*"]
metadata.send_email.risk_level = "low"
filter = [{ max_risk = "medium" }]
time_window = [{ hours = "00:00-24:00", zone = "Europe/Berlin" }]
rate_limit = [{ calls = 1_000_000_000, per = "1m", by = "agent" }]
"""
MAIL = json.dumps({"tool": "send_email", "arguments": {"to": "team@example.com", "body": "The figures are ready."}})


class Server:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder, self.flags, self.sent = folder, flags, 0
        self.token = self.run("token", "create", "--role", "agent").strip()

    def run(self, *arguments: str) -> str:
        settings = {"HOME": str(self.folder)}
        command = [SAYSO, *arguments, *self.flags]
        return subprocess.check_output(command, cwd=self.folder, env=settings, text=True, stderr=subprocess.DEVNULL)

    @contextmanager
    def serving(self, *flags: str) -> Iterator[None]:
        log = self.folder / "log"
        with log.open("w") as output:
            command = [SAYSO, "serve", "--listen", "127.0.0.1:0", *flags, *self.flags]
            self.process = subprocess.Popen(command, cwd=self.folder, env={"HOME": str(self.folder)}, stderr=output)
        try:
            while not (found := re.search(r'"url":"http://127.0.0.1:(\d+)', log.read_text())):
                if self.process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.1)
            self.port = int(found[1])
            time.sleep(2)
            yield
        finally:
            self.process.terminate()
            self.process.wait()
        # The token has an entry too.
        if json.loads(self.run("log", "verify", "--json"))["entries"] != self.sent + 1:
            raise SystemExit("not every decision is on record")

    def load(self, name: str, bodies: list[str]) -> float:
        """Sends each body once, under an idempotency key as Sayso's clients do. Returns the rate."""
        waiting, left, times = selectors.DefaultSelector(), iter(bodies), []

        def send(connection: socket.socket) -> None:
            if (body := next(left, "").encode()) == b"":
                return connection.close()
            self.sent += 1
            head = f"Host: localhost\r\nAuthorization: Bearer {self.token}\r\nIdempotency-Key: {self.sent}"
            connection.sendall(
                f"POST /v1/check HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            waiting.register(connection, selectors.EVENT_READ, (connection, time.perf_counter()))

        start = time.perf_counter()
        for _ in range(CONNECTIONS):
            send(socket.create_connection(("127.0.0.1", self.port)))
        while waiting.get_map():
            for key, _ in waiting.select():
                connection, sent = key.data
                reply = connection.recv(1 << 20)
                if not reply.startswith(b"HTTP/1.1 200") or not reply.endswith(b"}") or b"doubt: the deadline" in reply:
                    raise SystemExit(f"no verdict: {reply!r}")
                times.append((time.perf_counter() - sent) * 1000)
                waiting.unregister(connection)
                send(connection)
        rate, times = len(bodies) / (time.perf_counter() - start), sorted(times)
        memory = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        print(
            f"{name:28} {self.sent:6} so far  {rate:6.0f} a second  median {times[len(times) // 2]:6.1f} ms  "
            f"99th percentile {times[len(times) * 99 // 100]:6.1f} ms  heap {int(memory[0]) / 1000:.1f} MB",
            flush=True,
        )
        return rate


def with_code_policies(name: str, folder: Path, *flags: str) -> None:
    (folder / "rules.toml").write_text(SETTINGS)
    server = Server(folder, *flags)
    with server.serving("--config", "rules.toml"):
        for count in (20_000, 80_000, 100_000):
            server.load(f"code policies, {name}", [MAIL] * count)


def with_the_judge(folder: Path) -> None:
    cases = [
        json.loads(line)
        for name in ("blind-1", "blind-2")
        for line in (ROOT / f"evals/{name}/cases.jsonl").read_text("utf-8").splitlines()
    ]
    calls = list({json.dumps({key: case[key] for key in ("tool", "arguments")}): 0 for case in cases})
    server, seconds = Server(folder), []
    for own in (calls[:1], calls):
        (folder / "calls").write_text("\n".join(own))
        start = time.perf_counter()
        server.run("scan", "calls")
        seconds.append(time.perf_counter() - start)
    scanned = len(calls) / (seconds[1] - seconds[0])
    with server.serving():
        served = server.load("the judge, SQLite", calls)
    print(f"sayso scan, less its start: {scanned:.0f} a second; the server has {served / scanned:.0%} of that")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with_code_policies("SQLite", Path(folder))
    postgres, data = str(ROOT / "scripts/postgres"), tempfile.mkdtemp()
    url = subprocess.check_output([postgres, "start", data], text=True).strip()
    try:
        with tempfile.TemporaryDirectory() as folder:
            with_code_policies("PostgreSQL", Path(folder), "--database", url)
    finally:
        subprocess.check_call([postgres, "remove", data])
    with tempfile.TemporaryDirectory() as folder:
        with_the_judge(Path(folder))


if __name__ == "__main__":
    main()
