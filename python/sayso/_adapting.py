"""What the adapters share."""

from __future__ import annotations

import threading
from typing import Any, Generic, TypeVar

from ._call import Call
from ._verdict import Verdict

_MOST_KEPT = 10_000
_Note = TypeVar("_Note")


class Notes(Generic[_Note]):
    """Keeps a verdict until a framework comes back about the same call, so that nothing is spent twice."""

    def __init__(self) -> None:
        self._notes: dict[str, _Note] = {}
        self._lock = threading.Lock()

    def keep(self, call: Call, note: _Note) -> None:
        with self._lock:
            self._notes[_key(call)] = note
            if len(self._notes) > _MOST_KEPT:
                del self._notes[next(iter(self._notes))]

    def take(self, call: Call) -> _Note | None:
        with self._lock:
            return self._notes.pop(_key(call), None) if self._notes else None


def _key(call: Call) -> str:
    whole = call.to_dict()
    context = whole["context"]
    return repr([whole.get("id"), whole["tool"], whole["arguments"], context.get("agent"), context.get("session")])


def summary(verdict: Verdict) -> dict[str, Any]:
    """A verdict for a framework's events and checkpoints."""
    return {**verdict.to_dict(), "time": verdict.time.isoformat()}


def with_defaults(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """A tool acts on its defaults too."""
    properties = schema.get("properties", {}).items()
    return {name: own["default"] for name, own in properties if isinstance(own, dict) and "default" in own} | arguments
