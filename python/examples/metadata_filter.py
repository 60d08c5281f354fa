"""Tools of the category "export" are for premium users alone."""

import aisuite
import scripted

import sayso
from sayso.aisuite import GatePolicy
from sayso.policies import AnyOf, CallerData, Categories


def search() -> str:
    """Search the records."""
    return "search ran"


def export_report() -> str:
    """Export a report."""
    return "export_report ran"


tools = [
    aisuite.tool(search, metadata=aisuite.ToolMetadata(category="lookup")),
    aisuite.tool(export_report, metadata=aisuite.ToolMetadata(category="export")),
]
gate = sayso.Gate(model="none", policies=[AnyOf(CallerData("tier", ["premium"]), Categories(deny="export"))])
for tool, tier in [("search", "free"), ("export_report", "free"), ("export_report", "premium")]:
    scripted.run(GatePolicy(gate), tools, (tool, {}), metadata={"tier": tier})
