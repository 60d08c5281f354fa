"""The gate as an aisuite tool policy."""

from __future__ import annotations

import json

from aisuite import ToolPolicyContext, ToolPolicyDecision

from . import Call, Gate, ToolMetadata
from ._adapting import summary, unreadable
from ._gate import OnAsk
from ._values import Seconds

__all__ = ["GatePolicy"]


class GatePolicy:
    """Pass it as `tool_policy`. An ask goes to `on_ask`, or else to the gate's queue, where the run may `wait` for it.

    With neither, it is a denial.
    """

    def __init__(self, gate: Gate, *, on_ask: OnAsk | None = None, wait: Seconds | None = None) -> None:
        self._gate, self._on_ask, self._wait = gate, on_ask, wait

    def evaluate(self, context: ToolPolicyContext) -> ToolPolicyDecision:
        try:
            call = _call(context)
        except (TypeError, ValueError) as error:
            return ToolPolicyDecision(allowed=False, reason=unreadable(error))
        verdict = self._gate.check(call, on_ask=self._on_ask, wait=self._wait)
        reason = json.loads(verdict.denial)["reason"] if verdict.denial else str(verdict)
        return ToolPolicyDecision(allowed=bool(verdict), reason=reason, metadata=summary(verdict))


def _is_readable(value: object) -> bool:
    try:
        Call("any", {"value": value})
    except (TypeError, ValueError):
        return False
    return True


def _call(context: ToolPolicyContext) -> Call:
    about = context.tool_metadata
    keys = ("category", "risk_level", "capabilities", "requires_approval")
    call = Call(
        context.tool_name,
        context.arguments,
        agent=context.agent_name or None,
        session=context.group_id,
        run=context.run_name,
        trace=context.trace_id,
        messages=context.messages,
        metadata={key: value for key, value in context.metadata.items() if _is_readable(value)},
        description=about.description if about else None,
        tool_metadata=ToolMetadata(**{key: getattr(about, key) for key in keys}) if about else None,
        framework=context,
    )
    # A policy in Python also sees what cannot be recorded, such as a database's handle.
    call._metadata = context.metadata
    return call
