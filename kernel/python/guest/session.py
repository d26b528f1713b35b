"""Answers the host's messages for one program: its check, its start, and then its turns."""

import json
from collections.abc import Callable
from types import CodeType
from typing import Any

from .check import analyze
from .compiler import compile_program
from .link import to_json, with_deep_stack
from .program import Program
from .records import Record
from .source import clean

_from_json = with_deep_stack(json.JSONDecoder(object_hook=Record).decode)


class Session:
    def __init__(self, send: Callable[[str], object], sandboxed: bool) -> None:
        self._send = send
        self._sandboxed = sandboxed
        self._checked: tuple[CodeType, str] | None = None
        self._program: Program | None = None

    def receive(self, text: str) -> None:
        try:
            message = _from_json(text)
            # A large message would otherwise count against the program's memory for the whole turn.
            del text
            self._handle(message)
        except MemoryError:
            self._send('{"kind":"out_of_memory"}')

    def _handle(self, message: dict[str, Any]) -> None:
        if self._program:
            self._program.take_turn(message["input"])
        elif self._checked:
            self._program = Program(self._send, message, self._sandboxed)
            self._program.start(*self._checked)
        else:
            self._send(to_json({"kind": "checked", **self._check(message["code"], message["context"])}))

    def _check(self, code: str, context: dict[str, Any]) -> dict[str, Any]:
        analysis = analyze(code, context)
        if "syntax" in analysis:
            return {"analysis": analysis}
        try:
            self._checked = compile_program(code, context["roots"]), clean(code)
        except SyntaxError as error:
            problem = {"line": error.lineno or 1, "column": error.offset or 1, "message": error.msg}
            return {"analysis": analysis, "syntax": problem}
        return {"analysis": analysis}

    def descriptors(self) -> list[int]:
        """What the native runtime waits on besides the host. It calls `wake` when one is ready."""
        return self._program.loop.descriptors() if self._program else []

    def wake(self) -> None:
        self._program.take_turn([], unasked=True)
