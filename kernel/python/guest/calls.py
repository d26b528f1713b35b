"""Calls of actions. A call starts when it is made, so calls reach the host in the program's order."""

import asyncio
import inspect
import keyword
import threading
from typing import Any, NoReturn

from .errors import FabricError, Site, current_site, error_from
from .link import Link
from .loop import TurnLoop
from .records import as_result
from .values import Copier


class Call(asyncio.Future):
    _id: int
    _path: str
    _site: Site | None
    _calls: "Calls"

    def cancel(self, msg: Any = None) -> bool:
        self._calls.cancel(self._id)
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
        self.for_display: set[int] = set()
        self.spent_tokens = 0
        self._made = 0
        self._link = link
        self._loop = loop

    def make(self, path: str, args: tuple, keywords: dict[str, Any], is_for_display: bool) -> Call:
        def refuse(value: Any) -> NoReturn:
            if inspect.isawaitable(value):
                raise FabricError(f"An argument of {path} was not awaited. Put `await` before it.", "invalid_arguments")
            advice = "Pass data, and test any condition in the program itself before the call."
            raise FabricError(f"{path} cannot take a function in Python. {advice}", "invalid_arguments")

        if threading.get_ident() != self._loop._thread_id:
            raise FabricError(f"{path} cannot be called from another thread. Use asyncio.gather.", "unsupported")
        copy = Copier(self._link, refuse).copy
        fields = {"args": [copy(one) for one in args]}
        if keywords:
            fields["keywords"] = copy({field_name(name): value for name, value in keywords.items()})
        if self._made >= self._link.limits["callsPerRun"]:
            raise self._link.error("tooManyCalls")
        self._link.output("call", id=self._made + 1, path=path, **fields)
        self._made += 1
        call = self.pending[self._made] = Call(loop=self._loop)
        call._id, call._path, call._site, call._calls = self._made, path, current_site(), self
        if is_for_display:
            self.for_display.add(call._id)
        return call

    def mark_unexamined(self, call: Any) -> Any:
        if isinstance(call, Call) and call._id == self._made:
            self._link.output("unexamined", id=call._id)
        return call

    def settle(self, reply: dict[str, Any]) -> None:
        self.spent_tokens = reply.get("spentTokens", self.spent_tokens)
        call = self.pending.pop(reply["id"], None)
        if call is None:
            return
        if "error" in reply:
            call.set_exception(error_from(reply["error"], call._site))
            self._loop.note_failure(call)
        else:
            call.set_result(as_result(reply.get("value")))

    def cancel(self, call_id: int) -> None:
        if self.pending.pop(call_id, None) is not None:
            self._link.output("cancel", id=call_id)
