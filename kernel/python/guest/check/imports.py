"""Imports that cannot work, and functions that a well-known module lacks."""

import ast
import sys
from collections.abc import Collection, Iterator
from importlib.util import find_spec

from .nodes import Finding, at, call_of, catches, qualified_name
from .outline import Outline

_HTTP = "Use `await http.request(url)`, or pi.bash with curl."
_SUBSTITUTES = {
    **dict.fromkeys(("requests", "httpx", "aiohttp", "urllib3"), _HTTP),
    **dict.fromkeys(("numpy", "pandas", "scipy"), "Use lists, csv, math and statistics."),
    **dict.fromkeys(("toml", "tomli"), "Use tomllib."),
    **dict.fromkeys(("bs4", "lxml"), "Use html.parser or xml.etree."),
    **dict.fromkeys(("aiofiles", "anyio"), "Use pi.read and pi.write."),
    "dateutil": "Use datetime.",
    "regex": "Use re.",
}
_ELSEWHERE = "To use an installed package or the project's own code, run python3 with pi.bash."
_CATCHES_IMPORT = ("ImportError", "ModuleNotFoundError", "Exception", "BaseException")
#: Their functions are the same on every system, and they load no part on demand.
_FIXED_MODULES = frozenset(("json", "re", "math", "datetime", "itertools", "asyncio"))


def _exists(module: str) -> bool:
    return module in sys.modules or find_spec(module) is not None


def find_failing_imports(outline: Outline, provided: Collection[str], sandboxed: bool) -> Iterator[Finding]:
    # A program that names these may make a module importable before it gets to the import.
    names = {qualified_name(node) for node in outline.all(ast.Attribute) if node.attr in ("path", "modules")}
    if "sys.modules" in names or ("sys.path" in names and not sandboxed):
        return
    for node in outline.all(ast.Import, ast.ImportFrom):
        if catches(node, *_CATCHES_IMPORT) or node.place.is_conditional:
            continue
        if isinstance(node, ast.ImportFrom) and node.level:
            yield at(node, message=f"A program is in no package, so it has no relative imports. {_ELSEWHERE}")
            continue
        for dotted in [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]:
            module = dotted.partition(".")[0]
            if (module not in provided and not sandboxed) or _exists(module):
                continue
            if module in provided:
                yield at(
                    node,
                    message=f"`{module}` is a global, not a module. Remove the import, and write {module}.name(…).",
                )
            else:
                advice = _SUBSTITUTES.get(module, _ELSEWHERE)
                yield at(node, message=f"There is no module `{module}` here: only the standard library. {advice}")


def find_unknown_functions(outline: Outline) -> Iterator[Finding]:
    attributes = outline.all(ast.Attribute)
    stored = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    for node in attributes:
        alias = getattr(node.value, "source", None)
        is_module = not isinstance(getattr(alias, "parent", None), ast.ImportFrom) and isinstance(node.value, ast.Name)
        name = qualified_name(node.value) if is_module else ""
        module = sys.modules.get(name) if name in _FIXED_MODULES else None
        if module is None or hasattr(module, node.attr) or node.attr in stored or not call_of(node):
            continue
        if not node.place.is_conditional and not catches(node, "AttributeError"):
            is_method = name == "datetime" and hasattr(module.datetime, node.attr)
            advice = f"Write datetime.datetime.{node.attr}." if is_method else None
            near = [member for member in dir(module) if not member.startswith("_")]
            yield at(node, module=name, name=node.attr, advice=advice, near=near)
