"""Follows a call's value forward, through `await`, variables, lists and helpers, to the places that use it."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from .nodes import call_of, qualified_name, text_of
from .outline import FUNCTIONS, Outline

AWAITABLE, LIST = "awaitable", "list"
_MAX_DEPTH = 5
_TYPE_TESTS = frozenset(("isinstance", "hasattr", "getattr", "type", "callable"))
_MUTATORS = frozenset(("append", "extend", "insert", "update", "setdefault", "clear"))
_KEEPS_AWAITABLE = frozenset(f"asyncio.{name}" for name in ("create_task", "ensure_future", "wait_for", "shield"))


class Value(NamedTuple):
    node: ast.AST
    #: What is around the call's result, outermost first.
    wrappers: tuple[str, ...] = (AWAITABLE,)
    #: The way from the result to this part of it: keys, and 0 for any item of a list.
    steps: tuple[str | int, ...] = ()


def _is_type_test(load: ast.AST) -> bool:
    parent = load.parent
    if isinstance(parent, ast.Call):
        name = qualified_name(parent.func)
        return name in _TYPE_TESTS or name.startswith(("inspect.is", "asyncio.is"))
    return isinstance(parent, ast.Match)


def _is_changed(node: ast.AST) -> bool:
    parent = node.parent
    if isinstance(parent, ast.Subscript):
        return parent.value is node and not isinstance(parent.ctx, ast.Load)
    return isinstance(parent, ast.Attribute) and parent.attr in _MUTATORS


def loop_over(node: ast.AST) -> ast.For | ast.comprehension | None:
    loop = node.parent
    is_loop = isinstance(loop, ast.For) or (isinstance(loop, ast.comprehension) and not loop.is_async)
    return loop if is_loop and loop.iter is node else None


def calls_of(function: ast.AST, outline: Outline) -> list[ast.Call]:
    """The calls that are sure to give what a function returns."""
    if not isinstance(function, FUNCTIONS) or function.decorator_list or function.inner.is_generator:
        return []
    return [call for load in outline.readers.get(function, ()) if (call := call_of(load))]


class Flow:
    """Each expression has one source, so the flows of all calls together are linear in the program."""

    def __init__(self, call: ast.Call, outline: Outline, follows_result: bool) -> None:
        self._outline = outline
        self.values: list[Value] = []
        #: The program adds to the result, so its keys are not known.
        self.is_changed = False
        pending = [Value(call)]
        while pending:
            value = pending.pop()
            if len(value.wrappers) + len(value.steps) > _MAX_DEPTH:
                continue
            if follows_result or AWAITABLE in value.wrappers:
                self.values.append(value)
                self.is_changed = self.is_changed or _is_changed(value.node)
                pending += self._next(value)

    def _readers(self, target: ast.AST, value: Value) -> list[Value]:
        loads = self._outline.readers.get(target, ())
        if any(_is_type_test(load) or (value.wrappers[:1] == (LIST,) and _is_changed(load)) for load in loads):
            self.is_changed = True
            return []
        return [value._replace(node=load) for load in loads]

    def _next(self, value: Value) -> Iterator[Value]:
        node, wrappers, steps = value
        parent = node.parent
        if isinstance(parent, ast.Await):
            if wrappers[:1] == (AWAITABLE,):
                yield Value(parent, wrappers[1:], steps)
        elif isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) and parent.value is node:
            for target in parent.targets if isinstance(parent, ast.Assign) else [parent.target]:
                yield from self._readers(target, value)
        elif isinstance(parent, ast.ListComp | ast.GeneratorExp):
            yield Value(parent, (LIST, *wrappers), steps)
        elif isinstance(parent, ast.Return):
            function = parent.scope.node
            if len(parent.scope.returns) == 1:
                outer = (AWAITABLE,) if isinstance(function, ast.AsyncFunctionDef) else ()
                yield from (Value(call, outer + wrappers, steps) for call in calls_of(function, self._outline))
        elif isinstance(parent, ast.Call | ast.Starred):
            yield from self._through_asyncio(value)
        elif wrappers[:1] != (AWAITABLE,):
            yield from self._parts(value)

    def _parts(self, value: Value) -> Iterator[Value]:
        node, wrappers, steps = value
        parent = node.parent
        item = Value(parent, wrappers[1:], steps) if wrappers else Value(parent, (), (*steps, 0))
        if loop := loop_over(node):
            yield from self._readers(loop.target, item)
        elif isinstance(parent, ast.Subscript) and parent.value is node and isinstance(parent.ctx, ast.Load):
            key = getattr(parent.slice, "value", None) if isinstance(parent.slice, ast.Constant) else None
            if isinstance(key, int):
                yield item
            elif text_of(parent.slice) and not wrappers:
                yield Value(parent, (), (*steps, key))

    def _through_asyncio(self, value: Value) -> Iterator[Value]:
        node, wrappers, steps = value
        is_starred = isinstance(node.parent, ast.Starred)
        call = node.parent.parent if is_starred else node.parent
        name = qualified_name(call.func) if isinstance(call, ast.Call) else ""
        if name in _KEEPS_AWAITABLE and wrappers[:1] == (AWAITABLE,) and call.args[0] is node:
            yield value._replace(node=call)
        if name == "asyncio.run" and wrappers[:1] == (AWAITABLE,):
            yield Value(call, wrappers[1:], steps)
        if name != "asyncio.gather" or call.keywords:
            return
        if is_starred:
            if len(call.args) == 1 and wrappers[:2] == (LIST, AWAITABLE):
                yield Value(call, (AWAITABLE, LIST, *wrappers[2:]), steps)
        elif wrappers[:1] == (AWAITABLE,) and len(call.args) <= 20 and (target := _unpacked_into(call, node)):
            yield from self._readers(target, Value(node, wrappers[1:], steps))


def _unpacked_into(gather: ast.Call, argument: ast.AST) -> ast.AST | None:
    """The variable that gets an argument's result in `a, b = await asyncio.gather(x, y)`."""
    statement = gather.parent.parent if isinstance(gather.parent, ast.Await) else None
    targets = getattr(statement.targets[0], "elts", []) if isinstance(statement, ast.Assign) else []
    if len(targets) != len(gather.args) or any(isinstance(one, ast.Starred) for one in (*targets, *gather.args)):
        return None
    return targets[gather.args.index(argument)]
