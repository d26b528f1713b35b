"""Decides when a program is over, and how. After a return, the work that it started is waited for."""

import asyncio
import inspect
from collections.abc import Coroutine
from typing import Any

from .calls import Calls
from .errors import FabricError, failure_of, position_of, site_of
from .link import Link
from .loop import TurnLoop
from .source import PROGRAM_FILE
from .values import Copier, Slot

NOTHING = object()

# How long un-awaited work that only sleeps may hold a finished program.
_TIMER_GRACE_MS = 1000


class Ending:
    def __init__(self, link: Link, loop: TurnLoop, calls: Calls) -> None:
        self.output: dict[str, Any] | None = None
        # What `asyncio.wait` left pending. It is cancelled at the end, as the losers of a race are.
        self.losers: list[asyncio.Future] = []
        self._link = link
        self._loop = loop
        self._calls = calls
        self._main: Any = None
        self._returned: dict[str, Any] | None = None
        self._grace: asyncio.TimerHandle | None = None
        self._is_grace_over = False

    async def run(self, program: Coroutine) -> None:
        self._main = program
        try:
            value = await program
            # A program that ends with only a function means that function's result.
            if inspect.isfunction(value) and value.__code__.co_filename == PROGRAM_FILE:
                value = value()
            if inspect.isawaitable(value):
                self._main = value
                value = await value
                value = NOTHING if value is None else value
            self._returned = {} if value is NOTHING else {"value": await self._settled_copy(value)}
        except BaseException as error:
            self.fail(error)

    async def _settled_copy(self, value: Any) -> Any:
        found: list[tuple[Slot, Any]] = []

        def set_aside(special: Any) -> Any:
            if inspect.isasyncgen(special):
                raise FabricError("An async generator cannot be returned. Write [item async for item in …].")
            if not inspect.isawaitable(special):
                return f"[Function: {getattr(special, '__name__', 'anonymous')}]"
            found.append((Slot(), special))
            return found[-1][0]

        copy = Copier(self._link, set_aside).copy(value)
        if not found:
            return copy
        results = await asyncio.gather(*(awaitable for _, awaitable in found))
        for (slot, _), result in zip(found, results, strict=True):
            slot.value = result
        return await self._settled_copy(copy)

    def fail(self, error: BaseException, prefix: str = "") -> None:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            self._returned = self._returned or {}
        elif self.output is None:
            failure = failure_of(error)
            failure["message"] = (prefix + failure["message"])[: self._link.limits["valueBytes"] // 2]
            self.output = {"kind": "fail", "failure": failure}

    def on_idle(self) -> None:
        if self._returned is not None:
            if self._is_drained() and not self._fail_if_unhandled():
                self.output = {"kind": "return", **self._returned}
        elif not (self._calls.pending or self._loop.timers or self._loop.may_wake() or self._fail_if_unhandled()):
            message = "The program awaits something that nothing can complete: no call or timer is pending."
            self.output = {"kind": "fail", "failure": {"code": "stalled", "message": message, **self._stuck_at()}}

    def _stuck_at(self) -> dict[str, int]:
        site, coroutine = None, self._main
        while frame := getattr(coroutine, "cr_frame", None):
            site = site_of(frame) if frame.f_code.co_filename == PROGRAM_FILE else site
            coroutine = coroutine.cr_await
        return position_of(site)

    def _fail_if_unhandled(self) -> bool:
        error = self._loop.first_unhandled()
        if error is not None:
            self.fail(error, "Work that the program started and never awaited failed: ")
        return self.output is not None

    def _is_drained(self) -> bool:
        """Whether nothing is left that a finished program should wait for."""
        losers, self.losers = self.losers, []
        for loser in losers:
            loser.cancel()
        if self._loop._ready:
            return False
        if pending := self._calls.pending:
            if not all(call._is_for_display for call in pending.values()):
                self._link.note(self._link.notes["unawaitedCalls"])
            return False
        delays = [ms for _, ms in self._loop.timers.values()]
        is_unfinished = bool(self._loop.unfinished)
        if is_unfinished and not delays and self._loop.may_wake():
            return False
        if is_unfinished and not self._is_grace_over and any(ms < _TIMER_GRACE_MS for ms in delays):
            self._grace = self._grace or self._loop.call_later(_TIMER_GRACE_MS / 1000, self._end_grace)
            return False
        if is_unfinished and any(handle is not self._grace for handle, _ in self._loop.timers.values()):
            self._link.note(self._link.notes["abandonedTimers"])
        self._calls.end_deferred()
        return not self._calls.pending or self._is_drained()

    def _end_grace(self) -> None:
        self._is_grace_over = True
