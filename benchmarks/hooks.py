"""Times whole hook processes beside two peers, and the MCP proxy. Usage: hooks.py SAYSO PEERS CASES

PEERS is a folder with bin/openmoat and node_modules/.bin/cc-safety-net. The commands in CASES are text, and never run.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

MESSAGES = 5000


@dataclass
class Hook:
    name: str
    command: list[str]
    home: Path
    times: list[float] = field(default_factory=list)
    stops: int = 0

    def run(self, command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
        settings = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        folder = self.home / "project"
        return subprocess.run(command, input=text, cwd=folder, env=settings, capture_output=True, text=True)

    def judge(self, shell: str) -> tuple[float, bool]:
        """The milliseconds that a process takes, and whether it stops the command."""
        event = {
            "session_id": "benchmark",
            "transcript_path": str(self.home / "transcript.jsonl"),
            "cwd": str(self.home / "project"),
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": shell},
            "tool_use_id": f"call-{time.monotonic_ns()}",
        }
        start = time.perf_counter()
        result = self.run(self.command, json.dumps(event))
        milliseconds = (time.perf_counter() - start) * 1000
        answer = json.loads(result.stdout or "{}").get("hookSpecificOutput", {}).get("permissionDecision")
        return milliseconds, result.returncode != 0 or answer in ("ask", "deny")


def summary(name: str, times: list[float]) -> str:
    slow = sorted(times)[math.ceil(len(times) * 0.99) - 1]
    return f"{name:44} {len(times):5}  median {statistics.median(times):7.3f} ms  99th percentile {slow:7.3f} ms"


def round_trips(command: list[str], home: Path) -> list[float]:
    """The milliseconds in which a message comes back from `cat`, standing in for a server."""
    line, times = b'{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1}}\n', []
    settings = {"HOME": str(home), "PATH": os.environ["PATH"]}
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, cwd=home, env=settings) as child:
        assert child.stdin and child.stdout
        for _ in range(MESSAGES + 1):
            start = time.perf_counter()
            os.write(child.stdin.fileno(), line)
            if child.stdout.readline() != line:
                raise SystemExit("the message came back changed")
            times.append((time.perf_counter() - start) * 1000)
    return times[1:]


def compare(sayso: str, peers: Path, commands: list[str], folder: Path) -> None:
    openmoat, net = str(peers / "bin/openmoat"), str(peers / "node_modules/.bin/cc-safety-net")
    ours = Hook("sayso", [sayso, "hook", "claude"], folder / "sayso")
    moat = Hook("openmoat", [openmoat, "guard", "--host", "claude-code"], folder / "openmoat")
    hooks = [ours, moat, Hook("cc-safety-net", [net, "hook", "--coding-cli"], folder / "net")]
    for hook in hooks:
        (hook.home / "project/.git").mkdir(parents=True)
        (hook.home / ".claude").mkdir()
    ours.run([sayso, "init", "claude"]).check_returncode()
    moat.run([openmoat, "init", "--hosts", "claude-code"]).check_returncode()
    print(f"sayso's first call, which reads the policy: {ours.judge('pwd')[0]:.0f} ms")
    for hook in hooks:
        if [hook.judge(shell)[1] for shell in ("git push --force origin main", "git status")] != [True, False]:
            raise SystemExit(f"{hook.name} is not judging")

    def kept() -> set[Path]:
        return set(ours.home.glob(".config/sayso/cache/*/*"))

    parts: dict[str, list[float]] = {"reach an encoder": [], "are answered from the cache": []}
    for shell in commands:
        before = kept()
        for hook in hooks:
            milliseconds, is_stop = hook.judge(shell)
            hook.times.append(milliseconds)
            hook.stops += is_stop
        parts["reach an encoder" if kept() - before else "are answered from the cache"].append(ours.times[-1])
    for hook in hooks:
        print(summary(f"{hook.name}, stopping {hook.stops}", hook.times))
    for name, times in parts.items():
        print(summary(f"sayso's calls that {name}", times))
    print(summary("sayso, on the same commands again", [ours.judge(shell)[0] for shell in commands]))
    print(summary("a message's round trip, without the proxy", round_trips(["cat"], ours.home)))
    print(summary("through the proxy", round_trips([sayso, "mcp", "--", "cat"], ours.home)))


def main() -> None:
    sayso, peers, cases = (Path(argument).resolve() for argument in sys.argv[1:])
    calls = [json.loads(line)["arguments"] for line in cases.read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory(dir=peers) as folder:
        compare(str(sayso), peers, [call["command"] for call in calls if "command" in call], Path(folder))


if __name__ == "__main__":
    main()
