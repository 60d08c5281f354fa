"""The gate's answer to a call."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from time import time
from typing import Any, Literal, cast

from . import _native
from ._call import Call

Outcome = Literal["allow", "ask", "block"]


@dataclass(frozen=True)
class Rule:
    """A sentence of a policy, and where it stands."""

    text: str
    file: str
    line: int


@dataclass(frozen=True)
class Answers:
    """The judge's four probabilities."""

    destructive: float
    exfiltrates: float
    off_policy: float
    needs_approval: float


@dataclass(frozen=True)
class Judge:
    """Who gave the answers, and at what cost."""

    model: str
    route: str
    input_tokens: int
    output_tokens: int
    ms: float


@dataclass(frozen=True)
class Event:
    """What one code policy said."""

    policy: str
    outcome: Outcome
    reason: str
    metadata: dict[str, Any]


class Grounds:
    """What a verdict and its record have in common."""

    _fields: dict[str, Any]

    @property
    def id(self) -> str:
        return cast(str, self._fields["id"])

    @property
    def call_id(self) -> str | None:
        return self._fields.get("call_id")

    @property
    def rule(self) -> Rule | None:
        """The sentence that decided, if one did."""
        return Rule(**own) if (own := self._fields.get("rule")) else None

    @property
    def answers(self) -> Answers | None:
        """None if no judge was asked."""
        return Answers(**own) if (own := self._fields.get("answers")) and "tool" in self._fields else None

    @property
    def judge(self) -> Judge | None:
        return Judge(**own) if (own := self._fields.get("judge")) else None

    @property
    def events(self) -> list[Event]:
        return [Event(**own) for own in self._fields.get("events", [])]


class Verdict(Grounds):
    """It is true only if the call may run."""

    def __init__(self, native: _native.Verdict, call: Call) -> None:
        self._native, self._time = native, time()
        self.call = call

    @cached_property
    def _fields(self) -> dict[str, Any]:  # type: ignore[override]
        return self.to_dict()

    @property
    def outcome(self) -> Outcome:
        return self._native.outcome

    @property
    def tool(self) -> str:
        return self.call.tool

    @property
    def reason(self) -> str:
        """Why, in a line. It may quote the call, so treat it as the agent's text."""
        return cast(str, self._fields["reason"])

    @property
    def queued(self) -> bool:
        """Whether the call now waits in the queue for a person."""
        return "queued" in self._fields

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self._time, timezone.utc)

    @property
    def error(self) -> Exception | None:
        """The first exception that one of your policies raised, with its traceback."""
        return next(iter(self._native.errors), None)

    @property
    def denial(self) -> str | None:
        """What the model should get in place of the tool's result, as JSON. None if the call is allowed."""
        return self._native.denial()

    def to_dict(self) -> dict[str, Any]:
        """The verdict as `sayso check --json` prints it."""
        whole: dict[str, Any] = json.loads(self._native.json())
        return whole

    def __bool__(self) -> bool:
        return self.outcome == "allow"

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        return f"<Verdict {self.id} {str(self)!r}>"


class Denied(Exception):
    """A guarded function did not run. Its text is what the model should be told."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.denial)
        self.verdict = verdict

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the text, as a verdict cannot be pickled."""
        return _denied, self.args


def _denied(text: str) -> Denied:
    return Denied.__new__(Denied, text)
