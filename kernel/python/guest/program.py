"""One running program: its globals, and its turns."""

import asyncio
import builtins
import json
import linecache
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from . import compiler
from .asyncio_patches import patch_asyncio
from .calls import Calls
from .ending import NOTHING, Ending
from .errors import FabricError
from .link import Link
from .logs import LogStream
from .loop import NativeLoop, SandboxLoop
from .namespaces import create_namespaces, defer
from .records import Payloads
from .replay import Clock, install_clock, install_random
from .sandbox import install_refusals
from .source import PROGRAM_FILE


class Program:
    def __init__(self, send: Callable[[str], object], start: dict[str, Any], sandboxed: bool) -> None:
        self._link = link = Link(send, start)
        self._clock = Clock(link, start["clock"])
        self.loop = (SandboxLoop if sandboxed else NativeLoop)(link, self._clock.monotonic, self._fail)
        self._calls = Calls(link, self.loop)
        self._ending = Ending(link, self.loop, self._calls)
        self._streams = sys.stdout, sys.stderr = LogStream(link, 1), LogStream(link, 2)
        self._is_over = False
        install_clock(self._clock, sandboxed)
        install_random(start["seed"])
        patch_asyncio(link, self.loop, self._ending)
        if hasattr(sys, "set_int_max_str_digits"):
            sys.set_int_max_str_digits(0)
        if sandboxed:
            install_refusals(link)
        sys.argv = [PROGRAM_FILE]

        # Dataclasses, pickle and typing look a class's module up by its name.
        module = sys.modules["__main__"] = ModuleType("__main__")
        self._globals = vars(module)
        self._globals |= create_namespaces(start, self._calls) | {
            "__builtins__": vars(builtins),
            "π": Payloads(start["payloads"]),
            "payloads": start["payloads"],
            "FabricError": FabricError,
            "asyncio": asyncio,
            "json": json,
            compiler.NO_VALUE: NOTHING,
            compiler.LAST_EXPRESSION: lambda value: NOTHING if value is None else value,
            compiler.DEFERRED: defer,
            compiler.AWAITS_DEFERRED: self._calls.mark_awaits_deferred,
            compiler.SLEEP: asyncio.sleep,
            compiler.UNEXAMINED: self._calls.mark_unexamined,
        }

    def _fail(self, error: BaseException) -> None:
        self._ending.fail(error)

    def start(self, code: CodeType, text: str) -> None:
        linecache.cache[PROGRAM_FILE] = len(text), None, [f"{line}\n" for line in text.split("\n")], PROGRAM_FILE
        self.loop.create_task(self._ending.run(eval(code, self._globals)))
        self.take_turn([])

    def take_turn(self, given: list[dict[str, Any]] | int, unasked: bool = False) -> None:
        """`given` holds replies, or is the id of a timer that is due."""
        if self._is_over:
            return
        if isinstance(given, int):
            self.loop.fire(given)
        else:
            for reply in given:
                self._calls.settle(reply)
        self._run_until_idle()
        self._clock.report()
        if self._ending.output is not None:
            self._is_over = True
            for stream in self._streams:
                stream.end_line()
            reported = self._ending.output.get("failure", {}).get("message", "")
            for refusal in self._link.refusals:
                if refusal not in reported:
                    self._link.note(f"The program caught this error: {refusal}")
            self._link.output(**self._ending.output)
        self._link.end_turn(unasked)

    def _run_until_idle(self) -> None:
        ending, loop = self._ending, self.loop
        while ending.output is None:
            try:
                loop.poll()
                if not loop.run_round() and ending.output is None:
                    ending.on_idle()
                    if not loop._ready:
                        return
            except (SystemExit, KeyboardInterrupt) as error:
                ending.fail(error)
