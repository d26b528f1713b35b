"""Python's rules for which variable a name means, and which assignment a use of it sees."""

import ast
from bisect import bisect_right
from typing import NamedTuple

Point = tuple[int, int]


def start(node: ast.AST) -> Point:
    return node.lineno, node.col_offset


def end(node: ast.AST) -> Point:
    return node.end_lineno, node.end_col_offset


class Binding(NamedTuple):
    node: ast.AST
    #: Where the name gets its value: after the right-hand side, for an assignment.
    at: Point
    #: The code from `at` to here runs only after this binding.
    until: Point


class Variable:
    def __init__(self, scope: "Scope") -> None:
        self.scope = scope
        self.bindings: list[Binding] = []
        #: The order of the source says nothing of the order in which it is assigned.
        self.is_unordered = False

    def binding_seen_by(self, load: ast.Name) -> ast.AST | None:
        """The node that gave the value which `load` reads, if only one can have."""
        if len(self.bindings) == 1:
            return self.bindings[0].node
        if self.is_unordered or load.scope.runs_in is not self.scope:
            return None
        index = bisect_right(self.bindings, start(load), key=lambda binding: binding.at)
        if index == 0 or self.bindings[index - 1].until < start(load):
            return None
        last = self.bindings[index - 1]
        if index < len(self.bindings):
            following = self.bindings[index].at
            if any(last.at <= start(loop) and following <= end(loop) for loop in load.place.loops):
                return None
        return last.node

    def is_unassigned_at(self, load: ast.Name) -> bool:
        if self.is_unordered or load.scope.runs_in is not self.scope:
            return False
        first = self.bindings[0]
        if start(load) >= first.at:
            return False
        if all(isinstance(getattr(binding.node, "parent", None), ast.AugAssign) for binding in self.bindings[:20]):
            return len(self.bindings) <= 20
        return not any(first.at <= end(loop) for loop in load.place.loops)


class Scope:
    def __init__(self, node: ast.AST, parent: "Scope | None") -> None:
        self.node = node
        self.parent = parent
        self.variables: dict[str, Variable] = {}
        #: The names in its `global` and `nonlocal` statements.
        self.outer_names: dict[str, ast.stmt] = {}
        self.returns: list[ast.Return] = []
        self.is_generator = False
        is_inline = isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp)
        #: The scope whose statements decide when this code runs.
        self.runs_in: Scope = parent.runs_in if is_inline else self
        self.module: Scope = parent.module if parent else self

    @property
    def function(self) -> "Scope":
        """The nearest scope that is no comprehension."""
        scope = self
        while isinstance(scope.node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            scope = scope.parent
        return scope

    def find(self, name: str) -> Variable | None:
        scope = self
        while scope:
            if scope is self or not isinstance(scope.node, ast.ClassDef):
                if isinstance(scope.outer_names.get(name), ast.Global):
                    return self.module.variables.get(name)
                if name in scope.variables:
                    return scope.variables[name]
            scope = scope.parent
        return None

    def bind(self, name: str, binding: Binding) -> Variable:
        variable = self.variables.get(name)
        if variable is None:
            variable = self.variables[name] = Variable(self)
            # A class body falls back on outer names, and a comprehension's element stands before its variable.
            variable.is_unordered = isinstance(self.node, ast.ClassDef) or self.function is not self
        variable.bindings.append(binding)
        return variable

    def move_outer_names(self) -> None:
        """Gives what was bound under `global` or `nonlocal` to the scope that owns the name."""
        for name, statement in self.outer_names.items():
            if self.parent is None or name not in self.variables:
                continue
            outer = self.parent.find(name) if isinstance(statement, ast.Nonlocal) else None
            for binding in self.variables.pop(name).bindings:
                (outer.scope if outer else self.module).bind(name, binding).is_unordered = True
