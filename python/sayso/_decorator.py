"""Gates a plain function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from ._verdict import Denied, Verdict

if TYPE_CHECKING:
    from ._gate import Gate


def guarded(
    gate: Gate, function: Callable[..., Any], name: str | None = None, ignore: Collection[str] = (), **options: Any
) -> Callable[..., Any]:
    tool, signature = name or function.__name__, inspect.signature(function)
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := ignored - signature.parameters.keys():
        raise TypeError(f"{tool} has no parameter {', '.join(unknown)}")
    options.setdefault("description", (inspect.getdoc(function) or "").partition("\n\n")[0] or None)

    def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = dict(bound.arguments)
        for place, (key, parameter) in enumerate(signature.parameters.items()):
            if key in ignored or (place == 0 and key in ("self", "cls")):
                del named[key]
            elif parameter.kind is parameter.VAR_KEYWORD and not named[key].keys() & named.keys():
                named.update(named.pop(key))
        return named

    def require(verdict: Verdict) -> None:
        if not verdict:
            raise Denied(verdict) from verdict.error

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        require(gate.check(tool, arguments(args, kwargs), **options))
        return function(*args, **kwargs)

    @functools.wraps(function)
    async def run_async(*args: Any, **kwargs: Any) -> Any:
        require(await gate.acheck(tool, arguments(args, kwargs), **options))
        return await function(*args, **kwargs)

    return run_async if inspect.iscoroutinefunction(function) else run
