"""A running program's connection to the host. kernel/python/messages.ts has the messages."""

import json
from collections.abc import Callable
from typing import Any

from .errors import FabricError, error_from

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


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
        self._outputs.append(to_json({"kind": kind, **fields}))

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.output("note", text=text)

    def end_turn(self, unasked: bool) -> None:
        outputs, self._outputs = ",".join(self._outputs), []
        if outputs or not unasked:
            self.send(f'{{"kind":"turn","unasked":{to_json(unasked)},"outputs":[{outputs}]}}')
