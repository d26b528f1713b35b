"""The dicts that a program gets from the host. A slip either works, or is told what the result holds."""

from collections.abc import Iterable, Iterator
from typing import Any

from .errors import fold

_LISTED_NAMES = 30


def list_names(names: Iterable[object]) -> str:
    names = list(map(str, names))
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(names[:_LISTED_NAMES]) + more or "none"


class _MissingKey(KeyError):
    """`args` holds only the key, as in any KeyError."""

    def __init__(self, key: object, record: "Record") -> None:
        super().__init__(key)
        self.record = record

    def __str__(self) -> str:
        return f"{self.args[0]!r}. {self.record._advice()}"


_MissingKey.__name__ = "KeyError"


class Record(dict):
    __slots__ = ()

    def _advice(self) -> str:
        return f"The keys are: {list_names(self)}. Use .get() for one that may be absent."

    def __missing__(self, key: object) -> Any:
        raise _MissingKey(key, self)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"This dict has no {name!r}. {self._advice()}") from None

    __setattr__ = dict.__setitem__


class Envelope(Record):
    __slots__ = ()

    def _advice(self) -> str:
        return f'This result is an envelope with the keys {list_names(self)}. Its text is in ["output"].'

    def __missing__(self, key: object) -> Any:
        # A command that returned without `settle` succeeded.
        if isinstance(key, str) and fold(key) in ("exitcode", "returncode") and ("exitCode" in self or self.get("ok")):
            return dict.get(self, "exitCode", 0)
        raise _MissingKey(key, self)

    def get(self, key: object, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


def as_result(value: Any) -> Any:
    is_envelope = type(value) is Record and "details" in value and type(value.get("ok")) is bool
    return Envelope(value) if is_envelope and type(value.get("output")) is str else value


class Payloads:
    """`π`. It is no dict, so that a payload named `items` or `keys` is not hidden by a method."""

    def __init__(self, payloads: dict[str, str]) -> None:
        self.__dict__.update(payloads)

    def __getattr__(self, name: str) -> Any:
        if name in ("get", "keys", "values", "items"):
            return getattr(self.__dict__, name)
        raise AttributeError(f"There is no payload {name!r}. The payloads are: {list_names(self.__dict__)}.")

    def __getitem__(self, key: str) -> str:
        return Record(self.__dict__)[key] if key not in self.__dict__ else self.__dict__[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)
