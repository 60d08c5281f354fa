"""A proposed tool call."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Unpack

Risk = Literal["low", "medium", "high"]


@dataclass(frozen=True, kw_only=True)
class ToolMetadata:
    """What a tool's author says of it, for code policies to use."""

    category: str | None = None
    risk_level: Risk | None = None
    capabilities: Sequence[str] = ()
    requires_approval: bool = False


class CallContext(TypedDict, total=False):
    """What may be said of a call. Fill it in from your own code, never from the model's output."""

    id: str | None
    cwd: str | os.PathLike[str] | None
    agent: str | None
    session: str | None
    run: str | None
    trace: str | None
    user_request: str | None
    messages: Sequence[object] | None
    metadata: Mapping[str, object] | None
    description: str | None
    annotations: Mapping[str, object] | None
    tool_metadata: ToolMetadata | None
    framework: object


class Call:
    """A tool, its arguments and their context. The values are read once, here."""

    def __init__(self, tool: str, arguments: object = None, **context: Unpack[CallContext]) -> None:
        if not context.keys() <= CallContext.__optional_keys__:
            raise TypeError(f"unknown keyword: {', '.join(context.keys() - CallContext.__optional_keys__)}")
        own: dict[str, Any] = dict(context)
        self.framework: object = own.pop("framework", None)
        """The framework's own context, which only policies in Python see."""
        self._metadata: Mapping[str, object] = dict(own.get("metadata") or {})
        about = {key: own.pop(key) for key in ("description", "annotations") if key in own}
        if (metadata := own.pop("tool_metadata", None)) is not None:
            about.update(vars(metadata))
        if about:
            own["tool"] = about
        self._native = _native.Call(tool, arguments, own.pop("id", None), own)

    @property
    def tool(self) -> str:
        return self._native.tool

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """A copy, as it is judged: a date is text, and a model is a dictionary."""
        arguments: dict[str, Any] = json.loads(self._native.arguments())
        return arguments

    def to_dict(self) -> dict[str, Any]:
        """The call as `sayso check` takes it."""
        whole: dict[str, Any] = json.loads(self._native.json())
        return whole

    def __repr__(self) -> str:
        return f"Call({self.tool!r}, {self.arguments!r})"
