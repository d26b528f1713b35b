"""The guest of Python programs. Importing it only loads modules, so that it can be part of a snapshot."""

from collections.abc import Callable

from .session import Session


def connect(send: Callable[[str], object], sandboxed: bool) -> Callable[[str], None]:
    return Session(send, sandboxed).receive
