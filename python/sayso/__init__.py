"""A gate for AI agents' tool calls: rules in markdown, verdicts offline.

>>> gate = Gate(markdown="Never force-push.")
>>> gate.check("run_shell", {"command": "git push -f"}).outcome
'block'

Rules in code are in `sayso.policies`. The adapters are `sayso.aisuite`, `sayso.openai_agents`, `sayso.langchain` and
`sayso.pydantic_ai`; each needs its framework.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import policies
from ._call import Call, CallContext, Risk, ToolMetadata
from ._context import Context, Decision, Effect
from ._gate import Gate, OnAsk
from ._journal import Grant, Journal, Label, Record, Review, Verification
from ._native import VERSION, Error
from ._values import Seconds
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
    "Label",
    "OnAsk",
    "Outcome",
    "Record",
    "Review",
    "Risk",
    "Rule",
    "Seconds",
    "ToolMetadata",
    "Verdict",
    "Verification",
    "policies",
]

if TYPE_CHECKING:
    from . import aisuite as aisuite
    from . import langchain as langchain
    from . import openai_agents as openai_agents
    from . import pydantic_ai as pydantic_ai
else:

    def __getattr__(name: str) -> object:
        """An adapter is imported when it is first used, as it needs its framework."""
        if name in ("aisuite", "langchain", "openai_agents", "pydantic_ai"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
