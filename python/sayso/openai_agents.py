"""The gate in the OpenAI Agents SDK: a guardrail blocks, and an ask is the SDK's own request for approval."""

from __future__ import annotations

import asyncio
import copy
import inspect
import json
import warnings
from typing import Any, TypeVar

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, ToolGuardrailFunctionOutput, ToolInputGuardrail
from agents.tool_context import ToolContext
from agents.tool_guardrails import ToolInputGuardrailData

from . import Call, Gate, Verdict
from ._adapting import Notes, unreadable, with_defaults

__all__ = ["gate_agent", "gate_tool"]

_Context = TypeVar("_Context")


def gate_agent(gate: Gate, agent: Agent[_Context]) -> Agent[_Context]:
    """A copy of `agent` whose function tools are gated, as are those of the agents in its `handoffs`.

    It warns of what it cannot gate.
    """
    copies: dict[int, Agent[Any]] = {}
    beyond: list[str] = []

    def gated(own: Agent[Any]) -> Agent[Any]:
        if id(own) not in copies:
            tools = [gate_tool(gate, it, agent=own.name) if isinstance(it, FunctionTool) else it for it in own.tools]
            copies[id(own)] = clone = own.clone(tools=tools)
            clone.handoffs = [gated(it) if isinstance(it, Agent) else it for it in own.handoffs]
            beyond.extend(_beyond_the_gate(own))
        return copies[id(own)]

    whole = gated(agent)
    if beyond:
        warnings.warn(f"not gated: {', '.join(beyond)}", stacklevel=2)
    return whole


def _beyond_the_gate(agent: Agent[Any]) -> list[str]:
    names = [own.name for own in [*agent.tools, *agent.mcp_servers] if not isinstance(own, FunctionTool)]
    # The SDK has no public way to the agent behind `handoff` or `as_tool`, so none to put a copy there either.
    inner = [(own.name, it) for own in agent.tools if (it := getattr(own, "_agent_instance", None))]
    inner += [(it.agent_name, it._agent_ref and it._agent_ref()) for it in agent.handoffs if isinstance(it, Handoff)]
    return names + [
        f"the tools of {name} (call gate_agent on it first)"
        for name, it in inner
        if not isinstance(it, Agent) or not all(_gates(own) for own in it.tools if isinstance(own, FunctionTool))
    ]


def _gates(tool: FunctionTool) -> list[Gate]:
    owners = [getattr(own.guardrail_function, "__self__", None) for own in tool.tool_input_guardrails or []]
    return [own.gate for own in owners if isinstance(own, _Keeper)]


def gate_tool(gate: Gate, tool: FunctionTool, *, agent: str | None = None) -> FunctionTool:
    """A copy of `tool` that runs only as the gate allows. Its own guardrails and `needs_approval` still hold."""
    if gate in _gates(tool):
        return tool
    keeper, gated = _Keeper(gate, tool, agent), copy.copy(tool)
    gated.needs_approval = keeper.needs_approval
    gated.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(keeper.guard, "sayso")]
    if not callable(tool.needs_approval):
        # Given a callback, the SDK would pause at every call that its own invoker adds a default or a model to.
        gated.on_invoke_tool = keeper.invoke
    return gated


class _Keeper:
    """The SDK asks about approval first, and then runs the guardrail once or twice. One verdict serves them all."""

    def __init__(self, gate: Gate, tool: FunctionTool, agent: str | None) -> None:
        self.gate, self._tool, self._agent = gate, tool, agent
        self._is_agent = getattr(tool, "_agent_instance", None) is not None and not callable(tool.needs_approval)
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
        if verdict is None and not (wanted and await asyncio.to_thread(lambda: bool(self.gate.preview(call)))):
            verdict = await self.gate.acheck(call)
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
        is_approved = context.is_tool_approved(context.qualified_tool_name, context.tool_call_id)
        verdict, pauses = self._notes.take(call) or (None, False)
        if pauses and is_approved is None:
            # This is the look before the pause.
            self._notes.keep(call, (verdict, pauses))
            return ToolGuardrailFunctionOutput.allow()
        if is_approved and verdict is None and not pauses and callable(self._tool.needs_approval):
            # The SDK paused without asking here, so the call is not in the queue yet.
            verdict = await self.gate.acheck(call)
            is_for_any_call = context.is_tool_approved(context.qualified_tool_name, f"not {context.tool_call_id}")
            is_approved = verdict.outcome == "ask" and not (is_for_any_call and self.gate.journal)
        if is_approved and not verdict:
            verdict = await asyncio.to_thread(self.gate.confirm, call)
        elif verdict is None:
            verdict = await self.gate.acheck(call)
        if verdict.denial:
            return ToolGuardrailFunctionOutput.reject_content(verdict.denial, verdict)
        if self._is_agent:
            self._notes.keep(call, (verdict, False))
        return ToolGuardrailFunctionOutput.allow(verdict)

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        is_paused = False
        try:
            output = await self._tool.on_invoke_tool(context, arguments)
            is_paused = output is None
            return output
        finally:
            # An agent that serves as a tool may pause, and the SDK then asks about its call again.
            if self._is_agent and not is_paused:
                self._notes.take(self._call(context, json.loads(arguments or "{}"), context.tool_call_id))
