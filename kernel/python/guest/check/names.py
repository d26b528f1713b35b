"""Names that are not defined where they are read."""

import ast
import builtins
import sys
from collections.abc import Collection, Iterator

from .nodes import Finding, at, call_of, catches
from .outline import Outline

#: What a program has without an import, beside the namespaces.
GLOBALS = frozenset(("π", "payloads", "FabricError", "asyncio", "json"))

_IMPLICIT = frozenset(("__class__", "__module__", "__qualname__", "__annotations__", "__builtins__"))
_DEFINES_NAMES = frozenset(("globals", "exec", "locals", "vars"))
#: Portable code names these behind a test for Python 2 or for a notebook.
_OF_OTHER_PYTHONS = frozenset(("unicode", "basestring", "long", "xrange", "unichr", "raw_input", "get_ipython"))
_MEMBERS = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "dataclasses": "asdict dataclass field",
    "datetime": "date timedelta timezone",
    "functools": "cache lru_cache partial reduce",
    "itertools": "chain combinations groupby islice permutations product zip_longest",
    "asyncio": "Semaphore create_task gather sleep",
    "pathlib": "Path PurePath PurePosixPath",
    "typing": "Any Callable Dict List NamedTuple Optional Set Tuple TypedDict Union",
    "math": "ceil floor log sqrt",
    "enum": "Enum",
    "decimal": "Decimal",
    "io": "BytesIO StringIO",
}
_MODULE_OF = {name: module for module, names in _MEMBERS.items() for name in names.split()}


def _may_define_any_name(outline: Outline) -> bool:
    if any(node.attr in ("global_enum", "_convert_", "modules") for node in outline.all(ast.Attribute)):
        return True
    return any(alias.name in ("*", "builtins") for alias in outline.all(ast.alias)) or any(
        name.id in _DEFINES_NAMES and not (name.id == "vars" and getattr(name.parent, "args", None))
        for name in outline.free
    )


def _advice(node: ast.Name) -> str | None:
    name, parent = node.id, node.parent
    if isinstance(parent, ast.Attribute) and name in sys.stdlib_module_names:
        is_class = name == "datetime" and parent.attr in ("now", "utcnow", "strptime", "fromisoformat", "fromtimestamp")
        return "Add `from datetime import datetime`." if is_class else f"Add `import {name}`."
    if name in _MODULE_OF and (call_of(node) or name[0].isupper() or name == "dataclass"):
        return f"Add `from {_MODULE_OF[name]} import {name}`."
    if isinstance(parent, ast.Dict) and node in parent.keys:
        return f'A key of a dict needs quotes: "{name}".'
    return None


def _unassigned(node: ast.Name) -> Finding:
    scope = node.unassigned.scope
    outer = scope.parent and scope.parent.find(node.id)
    if outer:
        keyword = "nonlocal" if outer.scope.parent else "global"
        advice = f"This function assigns it, which makes it local: add `{keyword} {node.id}` at the function's start."
    else:
        advice = f"It is first assigned on line {node.unassigned.bindings[0].node.lineno}: give it a value before this."
    return at(node, name=node.id, advice=advice, isUnassigned=True, near=[])


def find_unknown_names(outline: Outline, provided: Collection[str]) -> Iterator[Finding]:
    """The host words each finding, since it knows the actions that a name may mean."""
    is_open = _may_define_any_name(outline)
    # A name that is tested for in one place may be relied on in another.
    settled = {node.id for node in outline.free if catches(node, "NameError")}
    for node in sorted(outline.free, key=lambda node: (node.lineno, node.col_offset)):
        name = node.id
        if name in settled or catches(node, "UnboundLocalError", "BaseException"):
            continue
        if name in _OF_OTHER_PYTHONS and (node.place.is_conditional or catches(node, "Exception")):
            continue
        is_local = node.unassigned is not None and node.unassigned.scope.parent is not None
        if not is_local and (is_open or name in provided or name in _IMPLICIT or hasattr(builtins, name)):
            continue
        settled.add(name)
        if node.unassigned:
            yield _unassigned(node)
        else:
            yield at(node, name=name, isCalled=call_of(node) is not None, advice=_advice(node), near=_visible(node))


def _visible(node: ast.Name) -> list[str]:
    """The names that this one may be a typo of."""
    names, scope = [], node.scope
    while scope:
        names += scope.variables
        scope = scope.parent
    return [name for name in (*names, *vars(builtins)) if abs(len(name) - len(node.id)) <= 3][:2000]
