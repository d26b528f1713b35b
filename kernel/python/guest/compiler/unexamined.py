"""Finds the calls whose results a program only returns or drops, which need not produce more than their views show.

A wrong "yes" would hand the program cut data, so anything that is not plainly one of these forms is a "no".
"""

import ast
from collections.abc import Container

from .scopes import dotted, nodes_of

_READS_VARIABLES = {"eval", "exec", "globals", "locals", "vars"}
_MAX_STEPS = 50


class _ResultFlow:
    def __init__(self, module: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.uses: dict[str, list[ast.Name]] = {}
        self.variables: dict[str, bool] = {}
        self.top_level = set(nodes_of(module))
        for parent in ast.walk(module):
            for node in ast.iter_child_nodes(parent):
                self.parents[node] = parent
                is_read = isinstance(node, ast.Name) and (type(node.ctx) is ast.Load or type(parent) is ast.AugAssign)
                if is_read:
                    self.uses.setdefault(node.id, []).append(node)

    def is_unexamined(self, node: ast.AST, steps: int = 0) -> bool:
        parent = self.parents[node]
        if node not in self.top_level or steps > _MAX_STEPS:
            return False
        match parent:
            case ast.Return() | ast.Expr():
                return True
            case ast.Assign(targets=[ast.Name(id=variable)]):
                return self._holds_unexamined(variable, steps)
            case ast.Assign(targets=[ast.Tuple(elts=names)]) if isinstance(node, ast.Await) and _is_gather(node.value):
                return all(isinstance(one, ast.Name) and self._holds_unexamined(one.id, steps) for one in names)
            case ast.Dict(keys=keys, values=values):
                passes_on = node in values and keys[values.index(node)] is not None
            case ast.IfExp(test=test):
                passes_on = node is not test
            case _:
                passes_on = isinstance(parent, ast.Await | ast.List | ast.Tuple) or _is_gather(parent)
        return passes_on and self.is_unexamined(parent, steps + 1)

    def _holds_unexamined(self, variable: str, steps: int) -> bool:
        if variable not in self.variables:
            # The entry is set first, so that variables which refer to each other end the search.
            self.variables[variable] = False
            self.variables[variable] = all(self.is_unexamined(use, steps + 1) for use in self.uses.get(variable, ()))
        return self.variables[variable]


def _is_gather(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and dotted(node.func) == "asyncio.gather"


def unexamined_calls(module: ast.Module, roots: Container[str]) -> list[ast.Call]:
    calls = [n for n in nodes_of(module) if isinstance(n, ast.Call) and dotted(n.func).partition(".")[0] in roots]
    if not calls:
        return []
    flow = _ResultFlow(module)
    return [node for node in calls if flow.is_unexamined(node)] if _READS_VARIABLES.isdisjoint(flow.uses) else []
