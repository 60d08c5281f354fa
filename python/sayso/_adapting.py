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


def unreadable(error: Exception) -> str:
    """What the model is told of a call that cannot be judged."""
    return f"This call did not run, as its arguments cannot be judged: {str(error)!a}"


def with_defaults(value: Any, schema: Any, root: dict[str, Any] | None = None) -> Any:
    """A tool acts on its defaults too, at any depth."""
    if not isinstance(schema, dict) or not isinstance(value, dict | list):
        return value
    root = root or schema
    schema = root.get("$defs", {}).get(schema.get("$ref", "").removeprefix("#/$defs/"), schema)
    # Of several kinds, only the tool knows which it will take.
    if len(kinds := [own for own in schema.get("anyOf", []) if own != {"type": "null"}]) == 1:
        return with_defaults(value, kinds[0], root)
    if isinstance(value, list):
        return [with_defaults(own, schema.get("items"), root) for own in value]
    properties = schema.get("properties", {})
    defaults = {name: own["default"] for name, own in properties.items() if isinstance(own, dict) and "default" in own}
    return defaults | {name: with_defaults(own, properties.get(name), root) for name, own in value.items()}
