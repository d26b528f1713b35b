"""Finds the calls that a program keeps for later: those put into a collection, or passed to a function.

Python's ways to limit concurrency, such as a semaphore around `await call`, count on these not having started.
"""

import ast
from collections.abc import Container, Iterator

from .scopes import dotted

_HOLDERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.Starred, ast.keyword)


def deferred_calls(module: ast.Module, roots: Container[str]) -> Iterator[ast.Call]:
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
        else:
            inner = None if isinstance(node, ast.Expr) else False
        stack.extend((child, inner) for child in ast.iter_child_nodes(node))
