"""A call's arguments as far as the source tells them. `Sample` in check/analysis.ts gives the form."""

import ast
import math
from collections.abc import Mapping
from typing import Any

from ..calls import field_name
from .nodes import assigned_value, qualified_name, text_of
from .outline import Outline

_MAX_DEPTH = 12
#: A longer text is not repeated for each call that names its variable.
_MAX_SHARED_CHARS = 200
_KIND_OF_CALL = {"str": "string", "json.dumps": "string", "sorted": "array", "list": "array"}


class Sampler:
    def __init__(self, outline: Outline, results: Mapping[ast.AST, list[str]]) -> None:
        self._outline = outline
        self._results = results
        self.is_partial = False

    def arguments(self, call: ast.Call) -> dict[str, Any]:
        args = [self._value(node, 0) for node in call.args]
        keywords = self._fields(
            [(keyword.arg and field_name(keyword.arg), keyword.value) for keyword in call.keywords], 0
        )
        return {"args": args, "keywords": keywords if call.keywords else None, "partial": self.is_partial}

    def _fields(self, items: list[tuple[str | None, ast.AST]], depth: int) -> dict[str, Any]:
        self.is_partial = self.is_partial or any(key is None for key, _ in items)
        return {"fields": [[key, self._value(node, depth + 1)] for key, node in items if key is not None]}

    def _value(self, node: ast.AST, depth: int) -> Any:
        if node in self._results:
            return {"resultOf": self._results[node]}
        if depth > _MAX_DEPTH:
            return {"opaque": "any"}
        if isinstance(node, ast.Name):
            return self._variable(node, depth)
        if isinstance(node, ast.Constant):
            return _constant(node.value)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            number = node.operand.value if isinstance(node.operand, ast.Constant) else None
            return _constant(-number) if isinstance(number, int | float) else {"opaque": "any"}
        if isinstance(node, ast.Dict):
            return self._fields(
                [(text_of(key), value) for key, value in zip(node.keys, node.values, strict=True)], depth
            )
        if isinstance(node, ast.List | ast.Tuple) and not any(isinstance(item, ast.Starred) for item in node.elts):
            return [self._value(item, depth + 1) for item in node.elts]
        return {"opaque": _kind_of(node)}

    def _variable(self, name: ast.Name, depth: int) -> Any:
        value = assigned_value(name)
        # An empty text often stands for "none", with the call behind a test of it.
        if 0 < len(text_of(value) or "") <= _MAX_SHARED_CHARS and not name.place.is_conditional:
            return value.value
        readers = self._outline.readers.get(name.source, ())
        # A dict that is named anywhere else may have been changed there.
        if isinstance(value, ast.Dict) and len(readers) == 1 and len(name.variable.bindings) == 1:
            is_shared = len(getattr(value.parent, "targets", ())) > 1
            return {"opaque": "object"} if is_shared else self._value(value, depth + 1)
        return {"opaque": "any" if name.place.is_conditional else _kind_of(value)}


def _constant(value: object) -> Any:
    if isinstance(value, int | float):
        return value if abs(value) < 2**53 and math.isfinite(value) else {"opaque": "any"}
    return value if value is None or isinstance(value, str) else {"opaque": "any"}


def _kind_of(node: ast.AST) -> str:
    if isinstance(node, ast.JoinedStr):
        return "string"
    if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.ListComp | ast.SetComp):
        return "array"
    if isinstance(node, ast.Lambda):
        return "function"
    if not isinstance(node, ast.Call):
        return "any"
    name = qualified_name(node.func)
    return "regexp" if name == "re.compile" else _KIND_OF_CALL.get(name, "any")
