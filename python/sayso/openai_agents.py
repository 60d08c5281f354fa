"""The gate in the OpenAI Agents SDK: a guardrail blocks, and an ask is the SDK's own request for approval."""

from __future__ import annotations

import asyncio
import copy
import inspect
import json
import warnings
from typing import Any, TypeVar

from agents import Agent, FunctionTool, RunContextWrapper, ToolGuardrailFunctionOutput, ToolInputGuardrail
from agents.tool_context import ToolContext
from agents.tool_guardrails import ToolInputGuardrailData

from . import Call, Gate, Verdict
from ._adapting import Notes, unreadable, with_defaults

__all__ = ["gate_agent", "gate_tool"]

_Context = TypeVar("_Context")


def gate_agent(gate: Gate, agent: Agent[_Context]) -> Agent[_Context]:
    """A copy of `agent` whose function tools are gated. It warns of the tools that cannot be."""
    beyond = [own.name for own in [*agent.tools, *agent.mcp_servers] if not isinstance(own, FunctionTool)]
    if beyond:
        warnings.warn(f"not gated, as they are not function tools: {', '.join(beyond)}", stacklevel=2)
    tools = [gate_tool(gate, own, agent=agent.name) if isinstance(own, FunctionTool) else own for own in agent.tools]
    return agent.clone(tools=tools)


def gate_tool(gate: Gate, tool: FunctionTool, *, agent: str | None = None) -> FunctionTool:
    """A copy of `tool` that runs only as the gate allows. Its own guardrails and `needs_approval` still hold."""
    keeper, gated = _Keeper(gate, tool, agent), copy.copy(tool)
    gated.needs_approval = keeper.needs_approval
    gated.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(keeper.guard, "sayso")]
    if not callable(tool.needs_approval):
        # Given a callback, the SDK would pause at every call that its own invoker adds a default or a model to.
        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            return await tool.on_invoke_tool(context, arguments)

        gated.on_invoke_tool = invoke
    return gated


class _Keeper:
    """The SDK asks about approval first, and then runs the guardrail once or twice. One verdict serves them all."""

    def __init__(self, gate: Gate, tool: FunctionTool, agent: str | None) -> None:
        self._gate, self._tool, self._agent = gate, tool, agent
        self._notes: Notes[tuple[Verdict | None, bool]] = Notes()

    def _call(self, context: RunContextWrapper[Any], arguments: dict[str, Any], id: str) -> Call:
        tool = self._tool
        arguments = with_defaults(arguments, tool.params_json_schema)
        return Call(
            tool.name, arguments, id=id, agent=self._agent, description=tool.description or None, framework=context
        )

    async def needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], id: str) -> bool:
        try:
            call, own = self._call(context, arguments, id), self._tool.needs_approval
        except (TypeError, ValueError):
            return False  # The guardrail refuses it.
        wanted = own(context, arguments, id) if callable(own) else own
        wanted = await wanted if inspect.isawaitable(wanted) else wanted
        verdict, _ = self._notes.take(call) or (None, False)
        # If the tool pauses for its own reasons, nothing is spent until it goes on.
        if verdict is None and not (wanted and await asyncio.to_thread(lambda: bool(self._gate.preview(call)))):
            verdict = await self._gate.acheck(call)
        outcome = "allow" if verdict is None else verdict.outcome
        pauses = outcome == "ask" or (bool(wanted) and outcome == "allow")
        self._notes.keep(call, (verdict, pauses))
        return pauses

    async def guard(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        try:
            call = self._call(context, json.loads(context.tool_arguments or "{}"), context.tool_call_id)
        except (TypeError, ValueError) as error:
            return ToolGuardrailFunctionOutput.reject_content(unreadable(error))
        is_approved = context.is_tool_approved(self._tool.name, context.tool_call_id)
        verdict, pauses = self._notes.take(call) or (None, False)
        if pauses and is_approved is None:
            # This is the look before the pause.
            self._notes.keep(call, (verdict, pauses))
            return ToolGuardrailFunctionOutput.allow()
        if is_approved and verdict is None and not pauses and callable(self._tool.needs_approval):
            # The SDK paused without asking here, so the call is not in the queue yet.
            verdict = await self._gate.acheck(call)
            is_approved = verdict.outcome == "ask"
        if is_approved and not verdict:
            verdict = await asyncio.to_thread(self._gate.confirm, call)
        elif verdict is None:
            verdict = await self._gate.acheck(call)
        if verdict.denial:
            return ToolGuardrailFunctionOutput.reject_content(verdict.denial, verdict)
        return ToolGuardrailFunctionOutput.allow(verdict)
