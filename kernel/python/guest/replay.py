"""Time and randomness. Random values come from the run's seed and clock readings are reported to the host, so a run
that is given both again sees the same values."""

import datetime
import gc
import hashlib
import itertools
import os
import random
import sys
import time
from collections.abc import Callable
from typing import Any

from .link import Link

_real_time_ns = time.time_ns


class Clock:
    """Readings are whole milliseconds, kept as (time, count) pairs in a flat list."""

    def __init__(self, link: Link, recorded: list[int]) -> None:
        pairs = zip(recorded[::2], recorded[1::2], strict=False)
        self._recorded = itertools.chain.from_iterable(itertools.starmap(itertools.repeat, pairs))
        self._readings: list[int] = []
        self._link = link
        self._origin: int | None = None
        self._elapsed = 0

    def time_ns(self) -> int:
        ms = next(self._recorded, None)
        if ms is None:
            ms = _real_time_ns() // 1_000_000
            if self._readings and self._readings[-2] == ms:
                self._readings[-1] += 1
            else:
                self._readings += ms, 1
        return ms * 1_000_000

    def monotonic_ns(self) -> int:
        """Each reading within one millisecond is still a little later than the last."""
        now = self.time_ns()
        self._origin = self._origin or now
        self._elapsed = max(now - self._origin, self._elapsed + 10)
        return self._elapsed

    def time(self) -> float:
        return self.time_ns() / 1e9

    def monotonic(self) -> float:
        return self.monotonic_ns() / 1e9

    def report(self) -> None:
        if self._readings:
            readings, self._readings = self._readings, []
            self._link.output("clock", readings=readings)


def _only_for_program(recorded: Callable, real: Callable) -> Callable:
    """A library that waits for a real process or socket needs the real time, or a resumed run would time out."""
    return lambda: recorded() if sys._getframe(1).f_code.co_filename.startswith("<") else real()


def install_clock(clock: Clock, sandboxed: bool) -> None:
    for name in ("time", "monotonic", "perf_counter", "process_time"):
        for unit in ("", "_ns"):
            read = getattr(clock, ("time" if name == "time" else "monotonic") + unit)
            setattr(time, name + unit, read if sandboxed else _only_for_program(read, getattr(time, name + unit)))

    def from_now(convert: Callable) -> Callable:
        return lambda seconds=None: convert(clock.time() if seconds is None else seconds)

    strftime, asctime = time.strftime, time.asctime
    time.gmtime, time.localtime, time.ctime = map(from_now, (time.gmtime, time.localtime, time.ctime))
    time.strftime = lambda pattern, moment=None: strftime(pattern, moment or time.localtime())
    time.asctime = lambda moment=None: asctime(moment or time.localtime())

    def now(cls: type, tz: Any = None) -> Any:
        return cls.fromtimestamp(clock.time(), tz)

    # These classes read the clock in C and are immutable. A subclass would change `isinstance`, `repr` and pickling.
    members_of_date, members_of_datetime = gc.get_referents(vars(datetime.date), vars(datetime.datetime))
    members_of_date["today"] = classmethod(lambda cls: cls.fromtimestamp(clock.time()))
    members_of_datetime["now"] = classmethod(now)
    members_of_datetime["utcnow"] = classmethod(lambda cls: now(cls, datetime.timezone.utc).replace(tzinfo=None))
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def install_random(seed: list[int]) -> None:
    counter, process = itertools.count(), os.getpid()
    real_urandom, real_seed = os.urandom, random.Random.seed

    def urandom(size: int) -> bytes:
        # A forked process would repeat its parent's values.
        if os.getpid() != process or size <= 0:
            return real_urandom(size)
        return hashlib.shake_256(f"{seed}{next(counter)}".encode()).digest(size)

    def reseed(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, int.from_bytes(urandom(32), "big") if a is None else a, version)

    os.urandom = random._urandom = urandom
    random.Random.seed = reseed
    random.seed = random._inst.seed
    random.seed()
