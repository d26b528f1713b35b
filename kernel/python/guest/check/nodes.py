"""Questions about single nodes of an outlined tree."""

import ast
from typing import Any

Finding = dict[str, Any]


def at(node: ast.AST, **facts: Any) -> Finding:
    """`offset` counts bytes of UTF-8. The host makes a column of it for the few findings that it reports."""
    return {"line": node.lineno, "offset": node.col_offset, **facts}


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def call_of(callee: ast.AST) -> ast.Call | None:
    parent = callee.parent
    return parent if isinstance(parent, ast.Call) and parent.func is callee else None


def receiving_call(node: ast.AST) -> ast.AST:
    """The node that takes this one as an argument, or as a part of a literal one."""
    parent = node.parent
    for _ in range(6):
        if not isinstance(parent, ast.keyword | ast.Dict | ast.List | ast.Tuple):
            break
        parent = parent.parent
    return parent


def assigned_value(node: ast.AST) -> ast.AST:
    """The expression that a variable holds, if that is certain, and otherwise the node itself."""
    source = getattr(node, "source", None)
    owner = source.parent if isinstance(source, ast.Name) else None
    return owner.value if isinstance(owner, ast.Assign | ast.AnnAssign) and owner.value else node


def qualified_name(node: ast.AST) -> str:
    """What an expression names outside the program, such as `os.path.join` or `len`, through any import alias."""
    attributes = []
    while isinstance(node, ast.Attribute) and len(attributes) < 4:
        attributes.insert(0, node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return ""
    alias = node.source
    if node.variable is None:
        first = node.id
    elif not isinstance(alias, ast.alias):
        return ""
    elif isinstance(alias.parent, ast.ImportFrom):
        first = f"{alias.parent.module}.{alias.name}"
    else:
        first = alias.name if alias.asname else node.id
    return ".".join([first, *attributes])


def catches(node: ast.AST, *exceptions: str) -> bool:
    return not node.place.caught.isdisjoint(exceptions)
