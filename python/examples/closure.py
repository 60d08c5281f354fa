"""A whole policy in one line."""

import scripted

import sayso
from sayso.aisuite import GatePolicy


def list_users() -> str:
    """List the users."""
    return "list_users ran"


def delete_user(name: str) -> str:
    """Delete a user."""
    return "delete_user ran"


gate = sayso.Gate(model="none", policies={"no deleting": lambda context: not context.tool.startswith("delete_")})
scripted.run(GatePolicy(gate), [list_users, delete_user], ("list_users", {}), ("delete_user", {"name": "guest"}))
