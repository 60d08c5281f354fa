"""Rules in code. They run before the judge, and the strictest outcome wins, so their allow never overrules it.

Any callable that takes a `Context`, or object with such an `evaluate`, is a policy. It returns a `bool`, a `Decision`
or aisuite's `ToolPolicyDecision`. Anything else, `None` too, is doubt, as an exception is.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Protocol, cast

from . import _native
from ._call import Risk
from ._context import Context, Decision
from ._values import Seconds, duration

__all__ = [
    "AllOf",
    "AllowAll",
    "AllowList",
    "AnyOf",
    "Approval",
    "CallerData",
    "Categories",
    "DenyAll",
    "DenyList",
    "FirstMatch",
    "MaxRisk",
    "Policy",
    "PolicyLike",
    "RateLimit",
    "TimeWindow",
]


class _Evaluates(Protocol):
    def evaluate(self, context: Any, /) -> object: ...


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _decision(reply: object) -> Decision:
    if isinstance(reply, Decision):
        return reply
    allowed = getattr(reply, "allowed", reply)
    if not isinstance(allowed, bool):
        raise TypeError(f"a policy must return a bool or a Decision, and not {type(allowed).__qualname__}")
    return Decision("allow" if allowed else "block", getattr(reply, "reason", None), getattr(reply, "metadata", {}))


def _function(policy: object) -> Callable[[Context], object]:
    function: Any = getattr(policy, "evaluate", policy)
    if isinstance(policy, type) or not callable(function) or inspect.iscoroutinefunction(function):
        raise TypeError(f"a policy is a function that is not async, or an instance with such an `evaluate`: {policy!r}")
    return cast("Callable[[Context], object]", function)


class Policy:
    """Wraps any policy, to scope or soften it."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "evaluate"):
            raise TypeError("a subclass's `evaluate` would not be called; combine policies with AllOf or FirstMatch")

    def __init__(self, policy: PolicyLike | _native.Policy) -> None:
        if isinstance(policy, Policy | _native.Policy):
            self._native: _native.Policy = policy._native if isinstance(policy, Policy) else policy
        else:
            function = _function(policy)

            def consult(context: _native.Context) -> list[object]:
                own = _decision(function(Context(context)))
                return [own.outcome, own.reason, own.metadata]

            self._native = _native.Policy.function(consult)
        inner = policy.name if isinstance(policy, Policy) else getattr(policy, "__name__", type(policy).__name__)
        self.name: str = inner if type(self) is Policy else type(self).__name__
        """The name that its events go under."""

    def _with(self, native: _native.Policy) -> Policy:
        policy = Policy(native)
        policy.name = self.name
        return policy

    def for_tools(self, patterns: str | Iterable[str]) -> Policy:
        """This policy for the tools that match, with `*` and `?`, and no opinion of others."""
        return self._with(self._native.for_tools(_names(patterns)))

    def or_ask(self) -> Policy:
        """This policy, asking a person where it would block. A spent rate limit still blocks."""
        return self._with(self._native.or_ask())


PolicyLike = Policy | Callable[[Context], object] | _Evaluates


class AllowAll(Policy):
    """Allows every call."""

    def __init__(self) -> None:
        super().__init__(_native.Policy.allow_all())


class DenyAll(Policy):
    """Blocks every call."""

    def __init__(self, reason: str = "no tool may be used") -> None:
        super().__init__(_native.Policy.deny_all(reason))


class AllowList(Policy):
    """Allows the tools that match a pattern, and blocks all others."""

    def __init__(self, patterns: str | Iterable[str]) -> None:
        super().__init__(_native.Policy.allow_list(_names(patterns)))


class DenyList(Policy):
    """Blocks the tools that match a pattern, and has no opinion of others."""

    def __init__(self, patterns: str | Iterable[str]) -> None:
        super().__init__(_native.Policy.deny_list(_names(patterns)))


class TimeWindow(Policy):
    """Blocks calls outside some hours: `TimeWindow("09:00-17:00", "Europe/Berlin", days="mon-fri")`."""

    def __init__(self, hours: str, zone: str, *, days: str | None = None) -> None:
        super().__init__(_native.Policy.time_window(hours, zone, days))


class RateLimit(Policy):
    """At most some `calls`, or a `max` of the `sum` of an argument, in any window of length `per`.

    `by` counts apart by "tool", "agent" or "arguments.NAME". Limits with one name and window share their count.
    """

    def __init__(
        self,
        name: str,
        *,
        per: Seconds,
        calls: int | None = None,
        sum: str | None = None,
        max: float | None = None,
        by: str | Iterable[str] = (),
    ) -> None:
        if (calls is None) == (sum is None) or (sum is None) != (max is None) or duration(per).total_seconds() <= 0:
            raise ValueError("a rate limit takes `calls`, or else `sum` and `max`, and a `per` above zero")
        super().__init__(
            _native.Policy.rate_limit(name, sum, max if calls is None else calls, duration(per), _names(by))
        )


class MaxRisk(Policy):
    """Blocks tools that are riskier than this. A tool with no risk level is doubt."""

    def __init__(self, risk: Risk) -> None:
        super().__init__(_native.Policy.max_risk(risk))


class Categories(Policy):
    """Allows `only` some categories of tool, or all but those in `deny`. A tool with none is doubt."""

    def __init__(self, *, only: str | Iterable[str] | None = None, deny: str | Iterable[str] | None = None) -> None:
        if (only is None) == (deny is None):
            raise ValueError("give `only` or `deny`")
        super().__init__(_native.Policy.categories(_names(only or deny or ()), deny is None))


class CallerData(Policy):
    """Blocks a call unless its `metadata` has one of some values under a key. Dots go into dictionaries."""

    def __init__(self, key: str, values: Iterable[object]) -> None:
        super().__init__(_native.Policy.caller_data(key, [values] if isinstance(values, str) else list(values)))


class Approval(Policy):
    """Puts each call to a person, through your own function. A yes also meets the tool's `requires_approval`."""

    def __init__(self, approves: Callable[[Context], object]) -> None:
        function = _function(approves)
        super().__init__(_native.Policy.approval(lambda own: _decision(function(Context(own))).outcome == "allow"))


class AllOf(Policy):
    """The strictest of its members' decisions."""

    def __init__(self, *members: PolicyLike) -> None:
        super().__init__(_native.Policy.all([Policy(member)._native for member in members]))


class AnyOf(Policy):
    """The mildest of its members' decisions."""

    def __init__(self, *members: PolicyLike) -> None:
        super().__init__(_native.Policy.any([Policy(member)._native for member in members]))


class FirstMatch(Policy):
    """The decision of the first member that has an opinion."""

    def __init__(self, *members: PolicyLike) -> None:
        super().__init__(_native.Policy.first_match([Policy(member)._native for member in members]))
