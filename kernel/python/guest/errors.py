"""The errors that programs catch, and how an uncaught one is reported."""

import builtins
import errno
import functools
import itertools
import sys
from types import CodeType, FrameType
from typing import Any

from .source import PROGRAM_FILE

# An instruction of the program. Its line and column are worked out only if it fails.
Site = tuple[CodeType, int, int]

_GROUP = getattr(builtins, "BaseExceptionGroup", ())


def fold(name: str) -> str:
    return name.replace("_", "").lower()


class FabricError(Exception):
    """The error's details are also its attributes."""

    def __init__(self, message: str = "", code: str = "program_error", details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.details = details or {}
        self._site: Site | None = None

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("details", {})
        for key, value in details.items():
            if fold(key) == fold(name):
                return value
        raise AttributeError(f"This error has no {name}. It has {', '.join(['code', 'message', *details])}.")

    def __str__(self) -> str:
        return self.message


@functools.cache
def _class_for(code: str) -> type[FabricError]:
    """A system's error is also what Python itself would raise, as ENOENT is a FileNotFoundError."""
    number = getattr(errno, code, None)
    if not isinstance(number, int):
        return FabricError
    builtin = type(OSError(number, ""))
    return type(builtin.__name__, (FabricError, builtin), {"errno": number})


def error_from(data: dict[str, Any], site: Site | None = None) -> FabricError:
    error = _class_for(data["code"])(data["message"], data["code"], data.get("details"))
    error._site = site
    return error


def site_of(frame: FrameType) -> Site:
    return frame.f_code, frame.f_lasti, frame.f_lineno


def current_site() -> Site | None:
    frame = sys._getframe(1)
    while frame and frame.f_code.co_filename != PROGRAM_FILE:
        frame = frame.f_back
    return frame and site_of(frame)


def position_of(site: Site | None) -> dict[str, int]:
    """The column is counted in bytes of UTF-8, from 0."""
    if site is None:
        return {}
    code, instruction, line = site
    positions = code.co_positions() if hasattr(code, "co_positions") else ()
    start, _, column, _ = next(itertools.islice(positions, max(0, instruction) // 2, None), (None,) * 4)
    return {"line": start or line, "byteColumn": column or 0}


def _raised_at(error: BaseException) -> Site | None:
    site, entry = None, error.__traceback__
    while entry:
        if entry.tb_frame.f_code.co_filename == PROGRAM_FILE:
            site = entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno
        entry = entry.tb_next
    return site


def describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, FabricError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def failure_of(error: BaseException) -> dict[str, Any]:
    site = _raised_at(error)
    # A TaskGroup's own message gives no reason.
    while isinstance(error, _GROUP):
        error = error.exceptions[0]
    code = vars(error).get("code")
    return {
        "code": "out_of_memory" if isinstance(error, MemoryError) else code if type(code) is str else "program_error",
        "message": describe(error),
        **position_of(vars(error).get("_site") or _raised_at(error) or site),
    }
