"""The event loop. The host drives it in turns and keeps its timers, so that a run can be repeated."""

import asyncio
import inspect
import math
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from .link import Link


async def _result_of(future: Awaitable) -> Any:
    return await future


class TurnLoop(asyncio.BaseEventLoop):
    def __init__(self, link: Link, clock: Callable[[], float], on_error: Callable[[BaseException], None]) -> None:
        super().__init__()
        self.time = clock
        self.timers: dict[int, tuple[asyncio.TimerHandle, int]] = {}
        # The loop holds its tasks, so that the garbage collector never ends one.
        self.unfinished: dict[asyncio.Future, None] = {}
        self._failed: list[asyncio.Future] = []
        self._timer_ids: dict[int, int] = {}
        self._last_timer = 0
        self._link = link
        self._on_error = on_error
        self._thread_id = threading.get_ident()
        asyncio._set_running_loop(self)

    def run_round(self) -> bool:
        """Runs what is ready now, and tells whether that has made more ready."""
        for _ in range(len(self._ready)):
            handle = self._ready.popleft()
            if not handle.cancelled():
                handle._run()
        return bool(self._ready)

    def poll(self) -> None:
        """Takes in the events that do not come from the host."""

    def descriptors(self) -> list[int]:
        return []

    def may_wake(self) -> bool:
        """Whether anything but the host could give the loop more to do."""
        return bool(self._ready)

    def watch(self, future: asyncio.Future) -> asyncio.Future:
        self.unfinished[future] = None
        future.add_done_callback(self._finish)
        return future

    def _finish(self, future: asyncio.Future) -> None:
        del self.unfinished[future]
        self.note_failure(future)

    def note_failure(self, future: asyncio.Future) -> None:
        # asyncio clears this flag when the exception is retrieved.
        if future._log_traceback:
            self._failed.append(future)

    def first_unhandled(self) -> BaseException | None:
        return next((future.exception() for future in self._failed if future._log_traceback), None)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task:
        if inspect.iscoroutine(coro) or not asyncio.isfuture(coro):
            return self.watch(super().create_task(coro, **options))
        task = self.create_task(_result_of(coro), **options)
        # A task that is cancelled before its first step never awaits the call.
        task.add_done_callback(lambda _: coro.cancel())
        return task

    def call_later(self, delay: float, callback: Callable, *args: Any, context: Any = None) -> asyncio.TimerHandle:
        limits = self._link.limits
        if len(self.timers) >= limits["pendingTimers"]:
            raise self._link.error("tooManyTimers")
        ms = math.ceil(min(max(delay * 1000, 0), limits["timerMs"]))
        handle = asyncio.TimerHandle(delay, callback, args, self, context)
        self._last_timer += 1
        self.timers[self._last_timer] = handle, ms
        self._timer_ids[id(handle)] = self._last_timer
        self._link.output("timer", id=self._last_timer, ms=ms)
        return handle

    def call_at(self, when: float, callback: Callable, *args: Any, context: Any = None) -> asyncio.TimerHandle:
        return self.call_later(when - self.time(), callback, *args, context=context)

    def _timer_handle_cancelled(self, handle: asyncio.TimerHandle) -> None:
        if timer := self._timer_ids.pop(id(handle), None):
            del self.timers[timer]
            self._link.output("clear", id=timer)

    def fire(self, timer: int) -> None:
        if timer in self.timers:
            handle, _ = self.timers.pop(timer)
            del self._timer_ids[id(handle)]
            self._ready.append(handle)

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        if "handle" in context and "exception" in context:
            self._on_error(context["exception"])

    def close(self) -> None:
        """Scripts close the loop that they ran, and this one ends with the program."""


class SandboxLoop(TurnLoop):
    def _write_to_self(self) -> None:
        """Nothing sleeps between turns, so there is nothing to wake."""


class NativeLoop(TurnLoop, asyncio.SelectorEventLoop):
    """Also serves real sockets, subprocesses and threads."""

    def descriptors(self) -> list[int]:
        return [self._selector.fileno()]

    def poll(self) -> None:
        self._process_events(self._selector.select(0))

    def may_wake(self) -> bool:
        # One descriptor is the loop's own, by which threads wake it.
        return threading.active_count() > 1 or len(self._selector.get_map()) > 1 or super().may_wake()
