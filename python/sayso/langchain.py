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
from ._adapting import Notes, summary, unreadable, with_defaults

__all__ = ["GateMiddleware"]

_Result = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[Any, Any, Any]):
    """List it last, so that it judges a call as other middleware has left it."""

    def __init__(self, gate: Gate, *, agent: str | None = None) -> None:
        super().__init__()
        self._gate, self._agent = gate, agent
        self._paused: Notes[tuple[Verdict, Verdict | None]] = Notes()
        self._failed: Notes[Verdict] = Notes()

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        if isinstance(decided := self._decide(request), ToolMessage):
            return decided
        with self._resumable(*decided):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        if isinstance(decided := await asyncio.to_thread(self._decide, request), ToolMessage):
            return decided
        with self._resumable(*decided):
            return await handler(request)

    @contextlib.contextmanager
    def _resumable(self, first: Verdict, last: Verdict | None) -> Iterator[None]:
        """A node that pauses or fails runs again from its start, and is given its old answers again."""
        try:
            yield
        except GraphInterrupt:
            self._paused.keep(first.call, (first, last))
            raise
        except BaseException:
            if last and not first:
                self._failed.keep(first.call, first)
            raise

    def _decide(self, request: ToolCallRequest) -> tuple[Verdict, Verdict] | ToolMessage:
        """For a call that may run, the verdict before any person was asked and the one that counts."""
        try:
            call = self._call(request)
        except (TypeError, ValueError) as error:
            return _refusal(request, unreadable(error))
        if (asked := self._failed.take(call)) is not None:
            return _refusal(request, "This call was approved once, and failed. Make it again to ask anew.", asked)
        first, last = self._paused.take(call) or (None, None)
        if first is None and (reply := _first_reply(request)) is not None:
            # It paused in another process. A no stands, even if the gate would now allow the call.
            seen = self._gate.preview(call)
            if _is_rejection(reply):
                last = self._gate.decline(seen, reason=_reason(reply))
                return _refusal(request, last.denial, last)
            # To check it would queue it anew, for a yes that may have been spent.
            first = seen if seen.outcome == "ask" else None
        first = self._gate.check(call) if first is None else first
        if first.outcome == "ask" and _shares_its_node(request):
            return _refusal(request, f"{first.denial} Call this tool alone, so that a person can be asked.", first)
        last = self._ask(first, last) if first.outcome == "ask" else first
        return _refusal(request, last.denial, last) if last.denial else (first, last)

    def _ask(self, first: Verdict, last: Verdict | None) -> Verdict:
        call = first.call
        action = {"name": call.tool, "args": call.arguments, "description": str(first)}
        review = {"action_name": call.tool, "allowed_decisions": ["approve", "reject"]}
        with self._resumable(first, last):
            reply = interrupt({"action_requests": [action], "review_configs": [review], "verdict": summary(first)})
        if last is not None:
            return last
        return self._gate.confirm(call) if _is_yes(reply) else self._gate.decline(first, reason=_reason(reply))

    def _call(self, request: ToolCallRequest) -> Call:
        own, tool = request.tool_call, request.tool
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        schema: Any = tool.tool_call_schema if tool else {}
        return Call(
            own["name"],
            with_defaults(own["args"], schema if isinstance(schema, dict) else schema.model_json_schema()),
            id=own["id"],
            agent=self._agent,
            session=None if thread is None else str(thread),
            description=tool.description if tool else None,
            framework=request,
        )


def _is_yes(reply: object) -> bool:
    match reply:
        case True | {"decisions": [{"type": "approve"}]}:
            return True
    return False


def _is_rejection(reply: object) -> bool:
    """Any other value may be for an `interrupt` of the tool's own."""
    return not _is_yes(reply) and (reply is False or (isinstance(reply, dict) and "decisions" in reply))


def _reason(reply: object) -> str | None:
    match reply:
        case {"decisions": [{"message": str(reason)}]}:
            return reason
    return None


def _first_reply(request: ToolCallRequest) -> object:
    """The first answer that this node is being resumed with. LangGraph has no public way to look without pausing."""
    pad = request.runtime.config.get("configurable", {}).get("__pregel_scratchpad")
    return [*pad.resume, pad.get_null_resume(False)][0] if pad else None


def _shares_its_node(request: ToolCallRequest) -> bool:
    """The calls of one node get its answers in any order, and all run again when it resumes."""
    if request.runtime.config.get("metadata", {}).get("langgraph_path", [""])[0] == "__pregel_push":
        return False
    state = request.state
    messages = state if isinstance(state, list) else dict(state).get("messages", [])
    batches = [[call["id"] for call in getattr(own, "tool_calls", [])] for own in messages]
    return [request.tool_call["id"]] not in batches[-1:]


def _refusal(request: ToolCallRequest, words: str | None, verdict: Verdict | None = None) -> ToolMessage:
    own, artifact = request.tool_call, None if verdict is None else summary(verdict)
    return ToolMessage(words, tool_call_id=own["id"], name=own["name"], status="error", artifact=artifact)
