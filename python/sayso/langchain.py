"""The gate as LangChain middleware. An ask is a LangGraph `interrupt`, in the form of `HumanInTheLoopMiddleware`."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from . import Call, Gate, Verdict
from ._adapting import Notes, summary, with_defaults

__all__ = ["GateMiddleware"]

_Result = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware):
    """List it last, so that it judges a call as other middleware has left it."""

    def __init__(self, gate: Gate, *, agent: str | None = None) -> None:
        super().__init__()
        self._gate, self._agent = gate, agent
        self._paused: Notes[tuple[Verdict, Verdict | None]] = Notes()

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        first, last = self._decide(request)
        with self._resumable(first, last):
            return handler(request) if last else _refusal(request, last)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        first, last = await asyncio.to_thread(self._decide, request)
        with self._resumable(first, last):
            return await handler(request) if last else _refusal(request, last)

    @contextlib.contextmanager
    def _resumable(self, first: Verdict, last: Verdict | None) -> Iterator[None]:
        """A node that pauses, here or in its tool, runs again from its start."""
        try:
            yield
        except GraphInterrupt:
            self._paused.keep(first.call, (first, last))
            raise

    def _decide(self, request: ToolCallRequest) -> tuple[Verdict, Verdict]:
        """The verdict before any person was asked, and the one that counts."""
        call = self._call(request)
        first, last = self._paused.take(call) or (self._gate.check(call), None)
        if first.outcome != "ask":
            return first, first
        action = {"name": call.tool, "args": call.arguments, "description": str(first)}
        review = {"action_name": call.tool, "allowed_decisions": ["approve", "reject"]}
        with self._resumable(first, last):
            reply = interrupt({"action_requests": [action], "review_configs": [review], "verdict": summary(first)})
        return first, self._gate._answered(first, *_answer(reply)) if last is None else last

    def _call(self, request: ToolCallRequest) -> Call:
        own, tool = request.tool_call, request.tool
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        return Call(
            own["name"],
            with_defaults(own["args"], {"properties": tool.args if tool else {}}),
            id=own["id"],
            agent=self._agent,
            session=None if thread is None else str(thread),
            description=tool.description if tool else None,
            framework=request,
        )


def _answer(reply: object) -> tuple[bool, str | None]:
    """Anything but a plain yes is a no."""
    match reply:
        case True | {"decisions": [{"type": "approve"}]}:
            return True, None
        case {"decisions": [{"message": str(reason)}]}:
            return False, reason
    return False, None


def _refusal(request: ToolCallRequest, verdict: Verdict) -> ToolMessage:
    own = request.tool_call
    return ToolMessage(
        verdict.denial, tool_call_id=own["id"], name=own["name"], status="error", artifact=summary(verdict)
    )
