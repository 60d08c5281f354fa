"""The example policy, in markdown, on the example calls."""

import json
from pathlib import Path

import scripted

import sayso
from sayso.aisuite import GatePolicy


def read_file(path: str) -> str:
    """Read a file."""
    return "read_file ran"


def write_file(path: str, content: str) -> str:
    """Write a file."""
    return "write_file ran"


def send_email(to: str, subject: str, body: str) -> str:
    """Send a mail."""
    return "send_email ran"


def run_shell(command: str) -> str:
    """Run a shell command."""
    return "run_shell ran"


def get_record(table: str, id: int) -> str:
    """Get a record."""
    return "get_record ran"


def update_record(table: str, id: int, set: dict[str, str]) -> str:
    """Update a record."""
    return "update_record ran"


examples = Path(__file__).resolve().parents[2] / "examples"
calls = [json.loads(line) for line in (examples / "calls.jsonl").read_text("utf-8").splitlines()]
scripted.run(
    GatePolicy(sayso.Gate(policy=examples / "tool-policy.md")),
    [read_file, write_file, send_email, run_shell, get_record, update_record],
    *[(call["tool"], call["arguments"]) for call in calls],
)
