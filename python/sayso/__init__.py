"""A gate for AI agents' tool calls: rules in markdown, verdicts offline.

>>> gate = Gate(markdown="Never force-push.")
>>> gate.check("run_shell", {"command": "git push -f"}).outcome
'block'

Rules in code are in `sayso.policies`. The adapters are `sayso.aisuite`, `sayso.openai_agents`, `sayso.langchain` and
`sayso.pydantic_ai`; each needs its framework.
"""

from . import policies
from ._call import Call, CallContext, ToolMetadata
from ._context import Context, Decision, Effect
from ._gate import Gate
from ._journal import Grant, Journal, Record, Review, Verification
from ._native import VERSION, Error
from ._verdict import Answers, Denied, Event, Judge, Outcome, Rule, Verdict

__version__ = VERSION
__all__ = [
    "Answers",
    "Call",
    "CallContext",
    "Context",
    "Decision",
    "Denied",
    "Effect",
    "Error",
    "Event",
    "Gate",
    "Grant",
    "Journal",
    "Judge",
    "Outcome",
    "Record",
    "Review",
    "Rule",
    "ToolMetadata",
    "Verdict",
    "Verification",
    "policies",
]
