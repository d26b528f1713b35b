"""What the passes over a program's syntax tree share."""

import ast
from collections.abc import Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.Lambda, ast.ClassDef, ast.GeneratorExp)


def nodes_of(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a scope's body, with the scopes in it but not their content."""
    stack = list(scope.body)
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, SCOPES):
            stack.extend(ast.iter_child_nodes(node))


def dotted(node: ast.AST) -> str:
    """`a.b.c` as text. A root that is no name is left empty."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(names)])


def become(node: ast.AST, other: ast.AST) -> None:
    """Replaces a node without knowing its parent. It keeps its position."""
    node.__class__ = other.__class__
    node.__dict__.update(other.__dict__)


def copy_of(node: ast.AST) -> ast.AST:
    return type(node)(**node.__dict__)


def name(text: str) -> ast.Name:
    return ast.Name(text, ast.Load())


def call(function: str, *args: ast.expr) -> ast.Call:
    return ast.Call(name(function), list(args), [])
