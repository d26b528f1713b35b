"""Standard output and error. A line is sent at once, so that it is not lost with an endless loop after it."""

import io
from types import SimpleNamespace

from .link import Link, to_json


class LogStream(io.TextIOBase):
    encoding = "utf-8"
    errors = "replace"

    def __init__(self, link: Link, descriptor: int) -> None:
        self.buffer = SimpleNamespace(write=self._write_bytes, flush=self.flush)
        self._link = link
        self._descriptor = descriptor
        self._pieces: list[str] = []
        # The host applies the limits. One line and one character more let it see that they were passed.
        self._lines_left = link.limits["logLines"] + 1
        self._chars_left = link.limits["logChars"] + link.limits["logLines"] + 1

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text and self._lines_left > 0 and self._chars_left > 0:
            self._pieces.append(text[: self._chars_left])
            self._chars_left -= len(text)
            if text.endswith("\n") or self._chars_left <= 0:
                self.end_line()
        return len(text)

    def _write_bytes(self, data: bytes) -> int:
        self.write(bytes(data).decode(errors="replace"))
        return len(data)

    def end_line(self) -> None:
        if self._pieces:
            line, self._pieces = "".join(self._pieces).removesuffix("\n"), []
            self._lines_left -= 1
            self._link.send(to_json({"kind": "log", "line": line}))

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def reconfigure(self, **_settings: object) -> None:
        """Scripts call this to choose an encoding or buffering, and logs have neither."""
