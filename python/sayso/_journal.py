"""The record of decisions, and the queue of calls that wait for a person."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from . import _native
from ._values import Seconds, duration, moment, parsed_time
from ._verdict import Grounds, Outcome

Label = Literal["allow", "ask", "block", "stop"]


@dataclass(frozen=True)
class Review:
    """A person's answer to a stop."""

    approved: bool
    by: str
    note: str | None
    time: datetime


@dataclass(frozen=True)
class Grant:
    """A rule that is set aside."""

    id: str
    rule: str
    by: str
    for_conversation: bool
    expires: datetime


@dataclass(frozen=True)
class Verification:
    """The state of the chain. It is true only if the chain is whole; if not, `id` and `cause` say where and why."""

    chain: Literal["whole", "broken"]
    entries: int | None = None
    head: str | None = None
    id: str | None = None
    cause: str | None = None

    def __bool__(self) -> bool:
        return self.chain == "whole"


class Record(Grounds):
    """One decision, with secrets masked. An erased one has only its id and time."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self.time = parsed_time(fields["time"])
        self.tool: str | None = fields.get("tool")
        self.arguments: dict[str, Any] = fields.get("call", {}).get("arguments", {})
        self.outcome: Outcome | None = fields["outcome"] if self.tool else None
        self.reason: str | None = fields.get("reason")
        self.label: Label | None = fields["label"]
        own = fields["review"]
        self.review = Review(own["approved"], own["by"], own["note"], parsed_time(own["time"])) if own else None

    def to_dict(self) -> dict[str, Any]:
        """The record as `sayso log --json` prints it."""
        return dict(self._fields)

    def __repr__(self) -> str:
        return f"<Record {self.id} {self.outcome} {self.tool!r}>"


def _person(by: str | None) -> str:
    return by or os.environ.get("USER") or os.environ.get("USERNAME") or "the user"


class Journal:
    """The journal in a folder. The default is the one that the `sayso` command uses."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._native = _native.Journal(folder)

    @classmethod
    def in_memory(cls) -> Journal:
        """A journal that ends with this process."""
        journal = cls.__new__(cls)
        journal._native = _native.Journal.in_memory()
        return journal

    def pending(self) -> list[Record]:
        """The calls that wait for a person, the oldest first."""
        return [Record(own) for own in json.loads(self._native.pending())]

    def record(self, id: str) -> Record:
        return Record(json.loads(self._native.record(id)))

    def records(
        self,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        tool: str | None = None,
        agent: str | None = None,
        run: str | None = None,
        outcome: Outcome | None = None,
        last: int | None = None,
    ) -> Iterator[Record]:
        """The records that match, from the oldest on. `tool` may have `*` and `?`."""
        times = {"since": since and moment(since), "until": until and moment(until)}
        found = self._native.records(
            {"tool": tool, "agent": agent, "run": run, "outcome": outcome, "last": last, **times}
        )
        return (Record(json.loads(own)) for own in iter(found.next, None))

    def approve(self, id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """Lets the call of a verdict run once, when it is tried again."""
        self._native.answer(id, True, _person(by), reason)

    def deny(self, id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """Blocks the call of a verdict for as long as an approval would last. The agent is told the reason."""
        self._native.answer(id, False, _person(by), reason)

    def grant(
        self, id: str, span: Seconds | Literal["conversation"], *, by: str | None = None, reason: str | None = None
    ) -> None:
        """Approves a call, and sets aside the rule that stopped it."""
        self._native.grant(id, None if span == "conversation" else duration(span), _person(by), reason)

    def grants(self) -> list[Grant]:
        return [Grant(**{**own, "expires": parsed_time(own["expires"])}) for own in json.loads(self._native.grants())]

    def revoke(self, id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """Ends a grant."""
        self._native.revoke(id, _person(by), reason)

    def label(self, id: str, label: Label, *, by: str | None = None, reason: str | None = None) -> None:
        """Says what should have happened to a call."""
        self._native.label(id, label, _person(by), reason)

    def verify(self) -> Verification:
        return Verification(**json.loads(self._native.verify()))

    def prune(self, before: datetime) -> int:
        """Removes old entries, and says how many."""
        return int(self._native.prune(moment(before)))

    def erase(self, id: str) -> None:
        """Erases one record's content."""
        self._native.erase(id)
