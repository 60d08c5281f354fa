"""What a policy in Python sees of a call, and what it may say."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from . import _native
from ._call import Call, ToolMetadata
from ._verdict import Outcome


@dataclass(frozen=True)
class Effect:
    """One thing that a call would do. `action` is read, run, write, send, pay, grant or delete."""

    action: str
    does: str
    path: str | None
    hosts: list[str]
    recipients: list[str]
    doubt: str | None


@dataclass(frozen=True)
class Decision:
    """An outcome with its reason, or no opinion. Its metadata goes into the verdict's events."""

    outcome: Outcome | None
    reason: str | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def allow(cls, reason: str = "allowed", **metadata: object) -> Decision:
        return cls("allow", reason, metadata)

    @classmethod
    def ask(cls, reason: str, **metadata: object) -> Decision:
        return cls("ask", reason, metadata)

    @classmethod
    def block(cls, reason: str, **metadata: object) -> Decision:
        """No approval lifts it."""
        return cls("block", reason, metadata)

    @classmethod
    def abstain(cls) -> Decision:
        return cls(None)


class Context:
    """A call, with what the gate knows of it. It has aisuite's names too, so that aisuite's policies run unchanged."""

    def __init__(self, native: _native.Context) -> None:
        self._native = native
        self.call: Call = native.origin
        self.tool = self.tool_name = self.call.tool
        self.is_preview = native.is_preview
        """Whether the call is only being tried, and will not run whatever the verdict."""

    @cached_property
    def _context(self) -> dict[str, Any]:
        context: dict[str, Any] = self.call.to_dict()["context"]
        return context

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """A copy, so changing it changes nothing."""
        arguments: dict[str, Any] = json.loads(self.call._native.arguments())
        return arguments

    @property
    def agent(self) -> str | None:
        return self._context.get("agent")

    @property
    def session(self) -> str | None:
        return self._context.get("session")

    @property
    def run(self) -> str | None:
        return self._context.get("run")

    @property
    def trace(self) -> str | None:
        return self._context.get("trace")

    @property
    def cwd(self) -> str | None:
        return self._context.get("cwd")

    @property
    def user_request(self) -> str | None:
        return self._context.get("user_request")

    @property
    def messages(self) -> list[Any]:
        return list(self._context.get("messages", []))

    @property
    def metadata(self) -> dict[str, Any]:
        """The caller's own data, as it was given."""
        return dict(self.call._metadata)

    @property
    def tool_metadata(self) -> ToolMetadata | None:
        """None if nothing is said of the tool. Under aisuite, it has all of aisuite's fields."""
        known = json.loads(self._native.tool_metadata())
        if (theirs := getattr(self.framework, "tool_metadata", None)) is not None:
            whole: ToolMetadata = replace(theirs, **known)
            return whole
        return ToolMetadata(**known) if any(known.values()) else None

    @property
    def now(self) -> datetime:
        """The time, by the gate's clock."""
        return self._native.now()

    @cached_property
    def effects(self) -> list[Effect]:
        return [Effect(**own) for own in json.loads(self._native.effects(self.call._native))]

    @property
    def framework(self) -> Any:
        """The framework's own context, under an adapter."""
        return self.call.framework

    @property
    def tags(self) -> list[str]:
        return list(getattr(self.framework, "tags", []))

    @property
    def parent_run_id(self) -> str | None:
        return getattr(self.framework, "parent_run_id", None)

    agent_name, group_id, run_name, trace_id = agent, session, run, trace
