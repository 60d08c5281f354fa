"""The gate as a Pydantic AI capability. An ask is a deferred request for approval."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolCallPart

from . import Call, Gate, Verdict
from ._adapting import Notes, summary, unreadable

__all__ = ["GateCapability"]

_ALLOWED: ContextVar[list[Verdict]] = ContextVar("allowed")


@dataclass
class GateCapability(AbstractCapability[Any]):
    """List it last, and put `DeferredToolRequests` in the agent's `output_type`."""

    gate: Gate
    _paused: Notes[Verdict] = field(default_factory=Notes, init=False, repr=False)

    def _call(self, ctx: RunContext[Any], call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]) -> Call:
        return Call(
            call.tool_name,
            args,
            id=call.tool_call_id,
            agent=ctx.agent.name if ctx.agent else None,
            session=ctx.conversation_id,
            run=ctx.run_id,
            description=tool_def.description,
            framework=ctx,
        )

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        # The application runs such a tool, so no later hook sees its call.
        if tool_def.kind == "external" and (denial := (await self._judge(ctx, call, tool_def, args)).denial):
            raise ToolFailed(denial)
        return args

    async def _judge(
        self, ctx: RunContext[Any], call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> Verdict:
        try:
            own = self._call(ctx, call, tool_def, args)
        except (TypeError, ValueError) as error:
            raise ToolFailed(unreadable(error)) from error
        verdict = self._paused.take(own) if ctx.tool_call_approved else None
        if verdict is None:
            verdict = await asyncio.to_thread(self.gate.confirm if ctx.tool_call_approved else self.gate.check, own)
        return verdict

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        verdict = await self._judge(ctx, call, tool_def, args)
        if verdict.outcome == "ask":
            raise ApprovalRequired(metadata=summary(verdict))
        if verdict.denial:
            raise ToolFailed(verdict.denial)
        _ALLOWED.get([]).append(verdict)
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        allowed: list[Verdict] = []
        token = _ALLOWED.set(allowed)
        try:
            return await handler(args)
        except ApprovalRequired:
            # The tool has a question of its own, and will be called again.
            for verdict in allowed:
                self._paused.keep(verdict.call, verdict)
            raise
        finally:
            _ALLOWED.reset(token)
