"""Blocks tools above a risk level. A tool that nobody has rated asks, and so is denied here."""

import aisuite
import scripted

import sayso
from sayso.aisuite import GatePolicy
from sayso.policies import MaxRisk


def read_file() -> str:
    """Read a file."""
    return "read_file ran"


def delete_database() -> str:
    """Delete the database."""
    return "delete_database ran"


def rotate_keys() -> str:
    """Rotate the keys."""
    return "rotate_keys ran"


tools = [
    aisuite.tool(read_file, metadata=aisuite.ToolMetadata(risk_level="low")),
    aisuite.tool(delete_database, metadata=aisuite.ToolMetadata(risk_level="high")),
    rotate_keys,
]
gate = sayso.Gate(model="none", policies=[MaxRisk("medium")])
scripted.run(GatePolicy(gate), tools, ("read_file", {}), ("delete_database", {}), ("rotate_keys", {}))
