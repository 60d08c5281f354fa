"""A tool that runs only when the person at the terminal says yes."""

import aisuite
import scripted

import sayso
from sayso.aisuite import GatePolicy


def deploy(to: str) -> str:
    """Deploy the application."""
    return "deploy ran"


def approves(verdict: sayso.Verdict) -> bool:
    print(f"Run {verdict.call!r}? [y/N]")
    return input().strip() == "y"


tool = aisuite.tool(deploy, metadata=aisuite.ToolMetadata(requires_approval=True))
scripted.run(GatePolicy(sayso.Gate(model="none"), on_ask=approves), [tool], ("deploy", {"to": "staging"}))
