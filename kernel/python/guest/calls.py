"""Calls of actions. A call starts when it is made, or if it is deferred, when something first waits for it."""

import asyncio
import inspect
import keyword
import threading
from typing import Any, NoReturn

from .errors import FabricError, current_site, error_from
from .link import Link
from .loop import TurnLoop
from .records import as_result
from .values import Copier


class Call(asyncio.Future):
    # Until the call has started, it has its arguments and no id.
    _id = 0
    _fields: dict[str, Any] | None
    _is_unexamined = False
    _is_for_display: bool

    def __init__(self, calls: "Calls", path: str, number: int) -> None:
        self._calls = calls
        self._path = path
        self._number = number
        self._site = current_site()
        super().__init__(loop=calls.loop)

    def __hash__(self) -> int:
        """asyncio keeps futures in sets, whose order must be the same when a run is resumed."""
        return self._number

    def add_done_callback(self, callback: Any, **options: Any) -> None:
        self._calls.start_deferred(self)
        super().add_done_callback(callback, **options)

    def cancel(self, msg: Any = None) -> bool:
        self._calls.cancel(self)
        return super().cancel(msg)

    def close(self) -> None:
        self.cancel()

    def _advice(self) -> str:
        return f"A call of {self._path} was used as its result. Put `await` before it: (await {self._path}(…))."

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(self._advice())

    __getitem__ = __iter__ = __contains__ = __str__ = __format__ = __add__ = __radd__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name if name.startswith("_") else self._advice())


def field_name(name: str) -> str:
    """`from_` stands for `from`, which cannot be a keyword argument."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


class Calls:
    def __init__(self, link: Link, loop: TurnLoop) -> None:
        self.pending: dict[int, Call] = {}
        self._deferred: dict[Call, None] = {}
        self._awaits_deferred = False
        self._started = 0
        self.spent_tokens = 0
        self._made = 0
        self._link = link
        self.loop = loop

    def make(
        self, path: str, args: tuple, keywords: dict[str, Any], *, is_for_display: bool, is_deferred: bool
    ) -> Call:
        def refuse(value: Any) -> NoReturn:
            if inspect.isawaitable(value):
                raise FabricError(f"An argument of {path} was not awaited. Put `await` before it.", "invalid_arguments")
            advice = "Pass data, and test any condition in the program itself before the call."
            raise FabricError(f"{path} cannot take a function in Python. {advice}", "invalid_arguments")

        if threading.get_ident() != self.loop._thread_id:
            raise FabricError(f"{path} cannot be called from another thread. Use asyncio.gather.", "unsupported")
        copy = Copier(self._link, refuse).copy
        fields = {"args": [copy(one) for one in args]}
        if keywords:
            fields["keywords"] = copy({field_name(name): value for name, value in keywords.items()})
        if self._made >= self._link.limits["callsPerRun"]:
            raise self._link.error("tooManyCalls")
        self._made += 1
        call = Call(self, path, self._made)
        call._fields, call._is_for_display = fields, is_for_display
        if is_deferred:
            self._deferred[call] = None
        else:
            self._start(call)
        return call

    def _start(self, call: Call) -> None:
        self._link.output("call", id=self._started + 1, path=call._path, **call._fields)
        self._started += 1
        call._id, call._fields = self._started, None
        self.pending[call._id] = call
        if call._is_unexamined:
            self._link.output("unexamined", id=call._id)

    def start_deferred(self, call: Call) -> None:
        if call in self._deferred:
            del self._deferred[call]
            self._awaits_deferred = True
            self._start(call)

    def mark_awaits_deferred(self) -> None:
        self._awaits_deferred = True

    def end_deferred(self) -> None:
        """A program that could await them has left them out on purpose, as a dry run does. Any other forgot to."""
        calls, self._deferred = self._deferred, {}
        for call in calls:
            if self._awaits_deferred:
                self._link.note(f"A call of {call._path} was never awaited, so it did not run.")
                call.cancel()
            else:
                self._start(call)

    def mark_unexamined(self, call: Any) -> Any:
        if isinstance(call, Call) and call._number == self._made:
            call._is_unexamined = True
            if call._id:
                self._link.output("unexamined", id=call._id)
        return call

    def settle(self, reply: dict[str, Any]) -> None:
        self.spent_tokens = reply.get("spentTokens", self.spent_tokens)
        call = self.pending.pop(reply["id"], None)
        if call is None:
            return
        if "error" in reply:
            call.set_exception(error_from(reply["error"], call._site))
            self.loop.note_failure(call)
        else:
            call.set_result(as_result(reply.get("value")))

    def cancel(self, call: Call) -> None:
        self._deferred.pop(call, None)
        if self.pending.pop(call._id, None) is not None:
            self._link.output("cancel", id=call._id)
