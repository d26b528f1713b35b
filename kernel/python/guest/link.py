"""A running program's connection to the host. kernel/python/messages.ts has the messages."""

import json
import sys
from collections.abc import Callable
from typing import Any

from .errors import FabricError, error_from

# Enough to walk a value of the greatest depth that may cross.
_VALUE_FRAMES = 4000


def with_deep_stack(walk: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The program keeps the usual limit, at which it gets a RecursionError before the interpreter's stack is full."""

    def walk_deep(value: Any) -> Any:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _VALUE_FRAMES)
        try:
            return walk(value)
        finally:
            sys.setrecursionlimit(limit)

    return walk_deep


# A lone surrogate stays in the text. Encoding it with "backslashreplace" gives its JSON escape.
to_json = with_deep_stack(json.JSONEncoder(separators=(",", ":"), check_circular=False, ensure_ascii=False).encode)


class Link:
    def __init__(self, send: Callable[[str], object], start: dict[str, Any]) -> None:
        self.send = send
        self.limits: dict[str, int] = start["limits"]
        self.notes: dict[str, str] = start["notes"]
        self._errors = start["errors"]
        # What the sandbox has refused, which a broad `except` may have hidden.
        self.refusals: dict[str, None] = {}
        self._outputs: list[str] = []
        self._noted: set[str] = set()

    def error(self, name: str) -> FabricError:
        return error_from(self._errors[name])

    def output(self, kind: str, **fields: Any) -> None:
        """Outputs wait in the guest's own memory for the end of the turn, so that its cap applies to them."""
        self._outputs += to_json({"kind": kind, **fields}), ","

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.output("note", text=text)

    def end_turn(self, unasked: bool) -> None:
        if self._outputs or not unasked:
            head = f'{{"kind":"turn","unasked":{to_json(unasked)},"outputs":['
            message, self._outputs = "".join([head, *self._outputs[:-1], "]}"]), []
            self.send(message)
