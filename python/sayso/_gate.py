"""The gate, and the ways to put a call to it."""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _native
from ._call import Call, CallContext, ToolMetadata
from ._decorator import guarded
from ._journal import Journal
from ._values import Seconds, moment
from ._verdict import Verdict
from .policies import Policy, PolicyLike

if TYPE_CHECKING:
    from logging import Logger

    from typing_extensions import Unpack

_POLL_SECONDS = 0.1
_Path = str | os.PathLike[str]
_Function = TypeVar("_Function", bound=Callable[..., Any])
OnAsk = Callable[[Verdict], object]


class Gate:
    """Judges tool calls. Building one reads the policy, so build it once; threads and tasks may share it.

    `policy` is a markdown file or several, and `markdown` is a policy's text. With neither, the starter policy applies.
    `discover` also takes the user's files and those of the project around a folder, as the command does.
    `model="none"` leaves calls to the code `policies`, which a mapping gives names of your own.
    `server` leaves them all to a team's server, with `token` or else SAYSO_TOKEN.
    """

    def __init__(
        self,
        policy: _Path | Iterable[_Path] | None = None,
        *,
        markdown: str | None = None,
        policies: Iterable[PolicyLike] | Mapping[str, PolicyLike] = (),
        tool_metadata: Mapping[str, ToolMetadata] | None = None,
        journal: Journal | None = None,
        config: _Path | None = None,
        discover: _Path | None = None,
        home: _Path | None = None,
        model: str | None = None,
        escalate: bool | None = None,
        fallback: bool | None = None,
        thresholds: Mapping[str, float | Mapping[str, float]] | None = None,
        clock: Callable[[], datetime] | None = None,
        server: str | None = None,
        token: str | None = None,
    ) -> None:
        if journal is not None and not isinstance(journal, Journal):
            raise TypeError("`journal` must be a sayso.Journal")
        self.journal = journal
        builder = _native.Builder()
        files = [policy] if isinstance(policy, str | os.PathLike) else list(policy or ())
        if policy is not None and not files:
            raise ValueError("`policy` names no file")
        for file in files:
            builder.policy_file(file)
        named = policies.items() if isinstance(policies, Mapping) else ((Policy(own).name, own) for own in policies)
        for name, own in named:
            builder.tool_policy(name, Policy(own)._native)
        for pattern, metadata in (tool_metadata or {}).items():
            builder.tool_metadata(pattern, metadata)
        settings: dict[Callable[[Any], None], object] = {
            builder.markdown: markdown,
            builder.journal: journal and journal._native,
            builder.config: config,
            builder.discover: discover,
            builder.home: home,
            builder.model: model,
            builder.escalate: escalate,
            builder.fallback: fallback,
            builder.thresholds: thresholds,
            builder.clock: clock and (lambda: moment(clock())),
        }
        for take, value in settings.items():
            if value is not None:
                take(value)
        if server is not None:
            builder.server(server, token)
        elif token is not None:
            raise TypeError("a `token` needs a `server`")
        self._native = builder.build()
        self.sources = self._native.sources()
        """The names of the policies and settings in force."""
        for notice in self._native.notices():
            _log().warning("%s", notice)

    def check(
        self,
        tool: str | Call,
        arguments: object = None,
        *,
        on_ask: OnAsk | None = None,
        wait: Seconds | None = None,
        **context: Unpack[CallContext],
    ) -> Verdict:
        """Decides about a call that will run if it is allowed.

        An ask goes to `on_ask`, whose `True` approves it. Without that, a queued call can `wait` for a person.
        """
        call = _call(tool, arguments, context)
        verdict = _verdict(self._native.check(call._native, call), call)
        if on_ask and verdict.outcome == "ask":
            return self._answered(verdict, on_ask(verdict))
        return verdict if wait is None else self.wait(verdict, wait)

    async def acheck(
        self,
        tool: str | Call,
        arguments: object = None,
        *,
        on_ask: OnAsk | None = None,
        wait: Seconds | None = None,
        **context: Unpack[CallContext],
    ) -> Verdict:
        """The same, off the event loop. `on_ask` may be async."""
        import asyncio

        verdict = await asyncio.to_thread(self.check, _call(tool, arguments, context))
        if on_ask and verdict.outcome == "ask":
            answer = await _apart(on_ask, verdict)
            return await asyncio.to_thread(
                self._answered, verdict, await answer if inspect.isawaitable(answer) else answer
            )
        end = _deadline(wait or 0)
        while verdict.queued and time.monotonic() < end:
            await asyncio.sleep(_POLL_SECONDS)
            verdict = await asyncio.to_thread(self.wait, verdict, 0)
        return verdict

    def preview(self, tool: str | Call, arguments: object = None, **context: Unpack[CallContext]) -> Verdict:
        """What the policies say of a call that will not run. It records nothing, and spends no limit or approval."""
        call = _call(tool, arguments, context)
        return _verdict(self._native.preview(call._native, call), call)

    def confirm(self, call: Call, *, by: str = "the user") -> Verdict:
        """Checks a call that asked, and that a person has since approved at a prompt of your own."""
        return _verdict(self._native.confirm(call._native, call, by), call)

    def decline(self, verdict: Verdict, *, by: str = "the user", reason: str | None = None) -> Verdict:
        """The other answer at such a prompt: the verdict becomes a block, and a queued call is denied."""
        return Verdict(self._native.decline(verdict._native, by, reason), verdict.call)

    def wait(self, verdict: Verdict, timeout: Seconds) -> Verdict:
        """Waits for a person to answer a queued verdict. When `timeout` passes, the result is still that stop."""
        end, call = _deadline(timeout), verdict.call
        while verdict.queued:
            verdict = _verdict(self._native.poll(call._native, call, verdict._native), call)
            if not verdict.queued or time.monotonic() >= end:
                break
            time.sleep(_POLL_SECONDS)
        return verdict

    @overload
    def guard(self, function: _Function, /) -> _Function: ...

    @overload
    def guard(
        self,
        *,
        name: str | None = None,
        ignore: Collection[str] = (),
        on_ask: OnAsk | None = None,
        wait: Seconds | None = None,
        **context: Unpack[CallContext],
    ) -> Callable[[_Function], _Function]: ...

    def guard(self, *function: Any, **options: Any) -> Any:
        """A decorator: the function, sync or async, runs only if its call is allowed, and raises `Denied` if not.

        `ignore` names parameters that are not the model's, such as a framework's context.
        """
        return guarded(self, *function, **options) if function else partial(guarded, self, **options)

    def _answered(self, verdict: Verdict, answer: object) -> Verdict:
        if not isinstance(answer, bool):
            raise TypeError(f"`on_ask` must return a bool, and not {type(answer).__qualname__}")
        return self.confirm(verdict.call) if answer else self.decline(verdict)


def _call(tool: str | Call, arguments: object, context: CallContext) -> Call:
    if not isinstance(tool, Call):
        return Call(tool, arguments, **context)
    if arguments is not None or context:
        raise TypeError("a Call has its own arguments and context")
    return tool


def _deadline(timeout: Seconds) -> float:
    return time.monotonic() + (timeout.total_seconds() if isinstance(timeout, timedelta) else timeout)


async def _apart(on_ask: OnAsk, verdict: Verdict) -> object:
    """A prompt may stay open for long. In the loop's pool, it would hold up other calls and the program's exit."""
    import asyncio
    import contextvars
    import threading
    from concurrent.futures import Future

    answer: Future[object] = Future()

    def ask() -> None:
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(on_ask(verdict))
            except BaseException as error:
                answer.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[ask], daemon=True).start()
    return await asyncio.wrap_future(answer)


def _verdict(native: _native.Verdict, call: Call) -> Verdict:
    for error in native.errors:
        _log().error("a policy failed on a call of %r", call.tool, exc_info=error)
    return Verdict(native, call)


def _log() -> Logger:
    # Imported late, like asyncio, as every hook that the command answers would pay for it.
    import logging

    return logging.getLogger("sayso")
