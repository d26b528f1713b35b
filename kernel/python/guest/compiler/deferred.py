"""Finds the calls that a program keeps for later: those put into a collection, or passed to a function.

Python's ways to limit concurrency, such as a semaphore around `await call`, count on these not having started.
"""

import ast
from collections.abc import Container, Iterator

from .blocking import SLEEP, STARTS_TASKS
from .scopes import dotted

_HOLDERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.Starred, ast.keyword)


def deferred_calls(module: ast.Module, roots: Container[str]) -> Iterator[ast.Call]:
    read = {node.id for node in ast.walk(module) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    # `is_held` is None below a place that awaits or drops all that it gets.
    stack: list[tuple[ast.AST, bool | None]] = [(module, False)]
    while stack:
        node, is_held = stack.pop()
        if isinstance(node, ast.Call):
            root = dotted(node.func).partition(".")[0]
            if is_held and root in roots:
                yield node
            inner = None if root == "asyncio" else True
        elif isinstance(node, _HOLDERS):
            inner = None if is_held is None else True
        elif isinstance(node, ast.IfExp):
            inner = is_held
        elif isinstance(node, ast.Assign):
            inner = None if all(isinstance(one, ast.Name) and one.id not in read for one in node.targets) else False
        else:
            inner = None if isinstance(node, ast.Expr) else False
        stack.extend((child, inner) for child in ast.iter_child_nodes(node))


def may_await_deferred(module: ast.Module, roots: Container[str]) -> bool:
    """Whether the program has a place, reached or not, that awaits anything but a call made right there."""
    nodes = list(ast.walk(module))
    own = {node.name for node in nodes if isinstance(node, ast.AsyncFunctionDef)} | {"asyncio", SLEEP}

    def may_be_kept(node: ast.AST) -> bool:
        match node:
            case ast.Starred(value=inner) | ast.ListComp(elt=inner) | ast.GeneratorExp(elt=inner):
                return may_be_kept(inner)
            case ast.Call(func=function):
                root = dotted(function).partition(".")[0]
                return root not in own and root not in roots
        return not isinstance(node, ast.Constant)

    def awaited_by(node: ast.AST) -> list[ast.expr]:
        if isinstance(node, ast.Call) and dotted(node.func).rpartition(".")[2] in STARTS_TASKS:
            return node.args
        return [node.value] if isinstance(node, ast.Await) else []

    return any(may_be_kept(one) for node in nodes for one in awaited_by(node))
