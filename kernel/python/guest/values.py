"""Copies a program's values as JSON data that keeps their content."""

import collections.abc as abc
import dataclasses
import datetime
import enum
import inspect
import math
import numbers
import os
import re
from collections.abc import Callable
from typing import Any

from .link import Link, to_json, with_deep_stack

_MAX_SAFE_INTEGER = 2**53 - 1


class Slot:
    """A place in a copy for a result that is still awaited. The next copy has that result instead."""

    value: Any = None


def _sorted(items: abc.Set) -> list:
    """Sets compare as subsets, which is no order, so only plain values are compared directly."""
    if all(isinstance(item, int | float) for item in items) or all(isinstance(item, str) for item in items):
        return sorted(items)
    try:
        return sorted(items) if all(isinstance(item, tuple) for item in items) else sorted(items, key=repr)
    except TypeError:
        return sorted(items, key=repr)


def _text_or_numbers(data: bytes) -> str | list[int]:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return list(data)


def _content_of(value: Any) -> Any:
    """The replacement for a value of any class but the plain ones. An iterator stands for a list."""
    match value:
        case enum.Enum() | Slot():
            return value.value
        case str():
            return str.__str__(value)
        case numbers.Integral():
            return int(value)
        case float():
            return float(value)
        case bytes() | bytearray() | memoryview():
            return _text_or_numbers(bytes(value))
        case datetime.date() | datetime.time():
            return value.isoformat()
        case os.PathLike():
            return os.fspath(value)
        case BaseException():
            code = vars(value).get("code")
            return {"name": type(value).__name__, "message": str(value), **({"code": code} if code else {})}
        case re.Pattern():
            return value.pattern
        case re.Match():
            return value[0]
        case type():
            return value.__name__
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case abc.Mapping():
            return dict(value)
        case set() | frozenset():
            return _sorted(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # The classes of NumPy, pandas and Pydantic name their own plain form.
    for method in ("tolist", "to_dict", "model_dump"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    if type(value).__str__ is object.__str__ or isinstance(value, abc.Collection):
        if isinstance(value, abc.Iterable):
            return iter(value)
        fields = {} if callable(value) or inspect.ismodule(value) else getattr(value, "__dict__", {})
        if public := {key: item for key, item in fields.items() if not key.startswith("_")}:
            return public
    return str(value)


class Copier:
    """`special` gives what stands for an awaitable or a function."""

    def __init__(self, link: Link, special: Callable[[Any], Any]) -> None:
        limits = link.limits
        self.copy = with_deep_stack(self._copy)
        self._room = limits["valueBytes"]
        self._node_bytes = limits["nodeBytes"]
        self._max_depth = limits["valueDepth"]
        self._link = link
        self._special = special
        self._ancestors: set[int] = set()

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        self._room -= self._node_bytes + len(value) if kind is str else self._node_bytes
        if self._room < 0:
            raise self._link.error("tooLarge")
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            return value if -_MAX_SAFE_INTEGER <= value <= _MAX_SAFE_INTEGER else str(value)
        if kind is float:
            return value + 0.0 if math.isfinite(value) else to_json(value)
        return self._copy_object(value)

    def _copy_object(self, value: Any) -> Any:
        identity, ancestors = id(value), self._ancestors
        if identity in ancestors:
            return "[Circular]"
        if len(ancestors) >= self._max_depth:
            raise self._link.error("tooDeep")
        ancestors.add(identity)
        try:
            if isinstance(value, dict):
                return self._copy_members(value)
            if type(value) in (list, tuple) or isinstance(value, abc.Iterator):
                return [self._copy(item) for item in value]
            if inspect.isawaitable(value) or inspect.isroutine(value) or inspect.isasyncgen(value):
                return self._special(value)
            return self._copy(_content_of(value))
        finally:
            ancestors.remove(identity)

    def _copy_members(self, value: dict) -> dict | list:
        record = {}
        for key, item in value.items():
            if type(key) is not str:
                key = self._copy(key)
                key = key if type(key) is str else to_json(key)
            record[key] = self._copy(item)
        # Keys such as 1 and "1" would overwrite each other.
        return record if len(record) == len(value) else self._copy(list(value.items()))
