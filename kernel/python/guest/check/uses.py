"""What the code around an expression needs its value to be."""

import ast

from .flow import loop_over
from .nodes import Finding, at, call_of, qualified_name, text_of

_KINDS = {"string": str, "array": list, "object": dict}
_ITERATES = frozenset(("list", "set", "tuple", "sorted", "enumerate", "reversed", "collections.Counter"))
_TAKES_TEXT = {
    **dict.fromkeys(("int", "float", "json.loads", "ast.parse", "tomllib.loads", "io.StringIO", "textwrap.dedent"), 0),
    **{f"re.{name}": 1 for name in ("search", "match", "fullmatch", "findall", "finditer", "split")},
    **dict.fromkeys(("re.sub", "re.subn"), 2),
}
_TAKES_DATA = frozenset(("str", "bool", "dict", "sum", "json.dumps"))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or text_of(node) is not None


def _as_argument(node: ast.AST, call: ast.Call) -> Finding | None:
    name = qualified_name(call.func)
    index = _TAKES_TEXT.get(name, 0)
    if len(call.args) <= index or call.args[index] is not node:
        return None
    if name in _TAKES_TEXT:
        return at(node, use="text")
    is_join = isinstance(call.func, ast.Attribute) and call.func.attr == "join" and _is_text(call.func.value)
    if name in _ITERATES or is_join:
        loop = loop_over(call)
        target = loop and (loop.target.elts[-1] if getattr(loop.target, "elts", None) else loop.target)
        return at(node, use="items", name=getattr(target, "id", ""))
    if name == "len":
        return at(node, use="length")
    return at(node, use="value") if name in _TAKES_DATA else None


def _as_receiver(node: ast.AST, member: ast.Attribute) -> Finding:
    call = call_of(member)
    key = text_of(call.args[0]) if call and call.args and member.attr == "get" else None
    if key is not None:
        return at(node, use="get", name=key)
    kinds = [name for name, kind in _KINDS.items() if hasattr(kind, member.attr)]
    return at(node, use="attribute", name=member.attr, kinds=kinds)


def _as_operand(node: ast.AST, comparison: ast.Compare) -> Finding | None:
    operator, right = comparison.ops[0], comparison.comparators[0]
    if len(comparison.ops) > 1 or isinstance(operator, ast.Is | ast.IsNot):
        return None
    if isinstance(operator, ast.In | ast.NotIn):
        if node is not right:
            return None
        key = text_of(comparison.left)
        return at(node, use="value") if key is None else at(node, use="contains", name=key)
    other = comparison.left if node is right else right
    if _is_text(other):
        return at(node, use="text")
    return at(node, use="value") if isinstance(other, ast.Constant) and other.value is not None else None


def _is_condition(node: ast.AST) -> bool:
    parent = node.parent
    if isinstance(parent, ast.BoolOp):
        return node is not parent.values[-1] or _is_condition(parent)
    if isinstance(parent, ast.comprehension):
        return node is not parent.iter
    return getattr(parent, "test", None) is node or isinstance(parent, ast.UnaryOp)


def use_of(node: ast.AST) -> Finding | None:
    """None if any value would do, an awaitable included. `ResultUse` in check/analysis.ts lists the uses."""
    parent = node.parent
    if isinstance(parent, ast.Attribute):
        return _as_receiver(node, parent)
    if isinstance(parent, ast.Subscript) and parent.value is node:
        if (key := text_of(parent.slice)) is not None:
            return at(node, use="key", name=key)
        is_slice = isinstance(parent.slice, ast.Slice)
        return at(node, use="slice" if is_slice else "index" if isinstance(parent.slice, ast.Constant) else "value")
    if loop := loop_over(node):
        return at(node, use="items", name=getattr(loop.target, "id", ""))
    if isinstance(parent, ast.Starred) or (isinstance(parent, ast.Assign) and hasattr(parent.targets[0], "elts")):
        return at(node, use="items", name="")
    if isinstance(parent, ast.Call):
        return _as_argument(node, parent)
    if isinstance(parent, ast.Compare):
        return _as_operand(node, parent)
    if isinstance(parent, ast.BinOp):
        is_joined = isinstance(parent.op, ast.Add) and (_is_text(parent.left) or _is_text(parent.right))
        return at(node, use="text" if is_joined else "value")
    if isinstance(parent, ast.AugAssign | ast.FormattedValue):
        return at(node, use="value")
    return at(node, use="condition") if _is_condition(node) else None
