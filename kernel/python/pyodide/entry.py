"""The last step before the snapshot is taken: it joins the guest to the sandbox's process."""

import gc
import importlib
import os
import pkgutil
import sys
import time
from collections.abc import Callable

import fabric_guest

MESSAGE_FD = 5000  # As in context/imports.ts.
HALF_YEAR_SECONDS = 182 * 86400

_receive: Callable[[str], None]
_write = os.write


def _send(text: str) -> None:
    _write(MESSAGE_FD, text.encode("utf-8", "backslashreplace"))


def _set_time_zone() -> None:
    """The snapshot holds the zone of the machine that built it."""
    now = time.time()
    standard, summer = sorted(map(time.localtime, (now, now + HALF_YEAR_SECONDS)), key=lambda local: local.tm_gmtoff)
    time.timezone, time.altzone = -standard.tm_gmtoff, -summer.tm_gmtoff
    time.daylight = int(time.timezone != time.altzone)
    time.tzname = (standard.tm_zone, summer.tm_zone)


def begin(_: bytes) -> None:
    global _receive
    _set_time_zone()
    _receive = fabric_guest.connect(_send, True)


def receive(message: bytes) -> None:
    _receive(message.decode())


# The package's files exist only during the build.
for module in pkgutil.walk_packages(fabric_guest.__path__, "fabric_guest."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)

sys.fabric_begin, sys.fabric_receive = begin, receive
gc.collect()
gc.freeze()
