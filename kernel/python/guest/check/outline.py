"""One pass over the tree, which every rule then reads. It has no recursion, so depth cannot break it.

Each node gets `parent`, `scope` and `place`. Each name that is read gets `variable`, which is None for a global
that the program does not define, and `source`, the node that bound the value if only one can have.
"""

import ast
from collections import defaultdict
from typing import NamedTuple

from .scopes import Binding, Point, Scope, end, start

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SKIPPED_FIELDS = frozenset(("ctx", "op", "ops", "annotation", "returns", "type_params", "type_ignores"))
_NEVER = (0, 0)


class Place(NamedTuple):
    """What surrounds a node."""

    block_end: Point
    loops: tuple[ast.stmt, ...] = ()
    #: The exceptions that a `try` or `suppress` around it catches.
    caught: frozenset[str] = frozenset()
    is_conditional: bool = False


def _exception_names(nodes: list[ast.expr | None]) -> set[str]:
    listed = [item for node in nodes for item in (node.elts if isinstance(node, ast.Tuple) else [node])]
    return {getattr(item, "id", None) or getattr(item, "attr", "BaseException") for item in listed}


def _caught_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.With):
        calls = [item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call)]
        return _exception_names([a for call in calls if "suppress" in _exception_names([call.func]) for a in call.args])
    return _exception_names([handler.type for handler in getattr(node, "handlers", ())])


def _place_of_block(node: ast.AST, field: str, block: list[ast.stmt], place: Place) -> Place:
    _, loops, caught, is_conditional = place
    if isinstance(node, FUNCTIONS):
        loops = ()
    elif isinstance(node, ast.For | ast.AsyncFor):
        loops = (*loops, node)
    elif field == "body":
        caught = caught | _caught_by(node)
    is_conditional = is_conditional or isinstance(node, ast.If | ast.ExceptHandler | ast.match_case)
    return Place(end(block[-1]), loops, caught, is_conditional)


class Outline:
    def __init__(self, module: ast.Module) -> None:
        self.module = module
        self.nodes: defaultdict[type, list] = defaultdict(list)
        self.scopes = [Scope(module, None)]
        #: The reads of the value that each binding node gives.
        self.readers: defaultdict[ast.AST, list[ast.Name]] = defaultdict(list)
        #: The reads of names that the program has not defined.
        self.free: list[ast.Name] = []
        self._walk()
        self._bind()
        self._resolve()

    def all(self, *kinds: type) -> list:
        return [node for kind in kinds for node in self.nodes.get(kind, ())]

    def _walk(self) -> None:
        module, nodes = self.module, self.nodes
        module.parent, module.scope, module.place = None, self.scopes[0], Place((1 << 30, 0))
        pending = [module]
        while pending:
            node = pending.pop()
            kind = type(node)
            nodes[kind].append(node)
            if kind is ast.Name or kind is ast.Constant:
                continue
            scope, place = node.scope, node.place
            inner = scope
            if kind in FUNCTIONS or kind in COMPREHENSIONS or kind is ast.Lambda or kind is ast.ClassDef:
                inner = node.inner = Scope(node, scope)
                self.scopes.append(inner)
            elif kind is ast.While:
                place = place._replace(loops=(*place.loops, node))
            elif kind is ast.IfExp or kind is ast.BoolOp:
                place = place._replace(is_conditional=True)
            for field in kind._fields:
                value = getattr(node, field, None)
                if not value or field in _SKIPPED_FIELDS:
                    continue
                children = value if type(value) is list else (value,)
                here = _place_of_block(node, field, value, place) if isinstance(children[0], ast.stmt) else place
                owner = inner if field == "body" or kind in COMPREHENSIONS else scope
                if field == "iter" and kind is ast.comprehension and node.parent.generators[0] is node:
                    owner = scope.parent
                for child in children:
                    if isinstance(child, ast.AST):
                        child.parent, child.scope, child.place = node, owner, here
                        pending.append(child)

    def _bind(self) -> None:
        for node in self.all(ast.Name):
            if type(node.ctx) is not ast.Load:
                self._bind_target(node)
        for node in self.all(ast.arg):
            node.parent.parent.inner.bind(node.arg, Binding(node, _NEVER, _NEVER))
        for node in self.all(*FUNCTIONS, ast.ClassDef):
            node.scope.bind(node.name, Binding(node, end(node), node.place.block_end))
            for parameter in getattr(node, "type_params", ()):
                node.scope.bind(parameter.name, Binding(parameter, _NEVER, _NEVER)).is_unordered = True
        for node in self.all(ast.alias):
            name = node.asname or node.name.partition(".")[0]
            node.scope.bind(name, Binding(node, end(node.parent), node.place.block_end))
        for node in self.all(ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping):
            if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
                node.scope.bind(name, Binding(node, start(node), _NEVER))
        for node in self.all(ast.Global, ast.Nonlocal):
            node.scope.outer_names.update(dict.fromkeys(node.names, node))
        for node in self.all(ast.Return):
            node.scope.returns.append(node)
        for node in self.all(ast.Yield, ast.YieldFrom):
            node.scope.function.is_generator = True
        for scope in self.scopes:
            scope.move_outer_names()

    def _bind_target(self, node: ast.Name) -> None:
        owner = node.parent
        while isinstance(owner, ast.Tuple | ast.List | ast.Starred):
            owner = owner.parent
        if isinstance(owner, ast.NamedExpr):
            node.scope.function.bind(node.id, Binding(node, start(node), _NEVER)).is_unordered = True
        elif isinstance(owner, ast.Assign | ast.AnnAssign | ast.AugAssign):
            node.scope.bind(node.id, Binding(node, end(owner), node.place.block_end))
        elif isinstance(owner, ast.For | ast.AsyncFor):
            node.scope.bind(node.id, Binding(node, end(owner.iter), end(owner.body[-1])))
        else:
            node.scope.bind(node.id, Binding(node, start(node), _NEVER))

    def _resolve(self) -> None:
        for scope in self.scopes:
            for variable in scope.variables.values():
                variable.bindings.sort(key=lambda binding: binding.at)
        for node in self.all(ast.Name):
            is_read = type(node.ctx) is ast.Load or (type(node.parent) is ast.AugAssign and node.parent.target is node)
            node.variable = node.source = None
            if not is_read:
                continue
            variable = node.scope.find(node.id)
            if variable is None or variable.is_unassigned_at(node):
                node.unassigned = variable
                self.free.append(node)
                continue
            node.variable, node.source = variable, variable.binding_seen_by(node)
            self.readers[node.source].append(node)
