"""Calls for files, commands and the network, which the sandbox would refuse after the program's earlier effects."""

import ast
from collections.abc import Iterator

from ..sandbox import advice_by_function, refusal_message
from .nodes import Finding, assigned_value, at, catches, qualified_name, text_of
from .outline import FUNCTIONS, Outline

_ADVICE = advice_by_function()
#: Each of these goes through a function of that table.
_GOES_THROUGH = {
    name: function
    for function, prefix, names in (
        ("subprocess.Popen", "subprocess.", "run call check_call check_output getoutput getstatusoutput"),
        ("os.stat", "os.path.", "exists isfile isdir getsize getmtime"),
        ("os.stat", "Path.", "exists is_file is_dir stat"),
        ("os.listdir", "Path.", "iterdir glob rglob"),
        ("os.mkdir", "Path.", "mkdir"),
        ("os.remove", "Path.", "unlink rmdir"),
        ("os.remove", "os.", "unlink"),
        ("os.rename", "Path.", "rename"),
        ("os.rename", "os.", "replace"),
        ("urllib.Request", "urllib.request.", "urlopen urlretrieve"),
        ("open", "Path.", "read_text read_bytes open"),
        ("open", "io.", "open"),
        ("open for writing", "Path.", "write_text write_bytes touch"),
    )
    for name in (prefix + one for one in names.split())
}


def _is_path(node: ast.AST) -> bool:
    for _ in range(10):
        node = assigned_value(node)
        if not isinstance(node, ast.BinOp):
            break
        node = node.left
    return isinstance(node, ast.Call) and qualified_name(node.func) == "pathlib.Path"


def _name_of(call: ast.Call) -> str:
    callee = call.func
    is_method = isinstance(callee, ast.Attribute) and _is_path(callee.value)
    return f"Path.{callee.attr}" if is_method else qualified_name(callee)


def _opens_for_writing(call: ast.Call, name: str) -> bool:
    position = 0 if name == "Path.open" else 1
    modes = [*call.args[position : position + 1], *(one.value for one in call.keywords if one.arg == "mode")]
    return any(letter in (text_of(mode) or "") for mode in modes for letter in "wax+")


def _is_never_called(scope_node: ast.AST, outline: Outline) -> bool:
    """A program's `main` is called for it."""
    if not isinstance(scope_node, FUNCTIONS) or isinstance(scope_node.parent, ast.ClassDef):
        return False
    is_unused = scope_node not in outline.readers and len(scope_node.scope.find(scope_node.name).bindings) == 1
    return is_unused and scope_node.name != "main" and not scope_node.decorator_list


def find_unavailable_calls(outline: Outline) -> Iterator[Finding]:
    for call in outline.all(ast.Call):
        name = _name_of(call)
        function = _GOES_THROUGH.get(name, name)
        if function not in _ADVICE or catches(call, "FabricError") or _is_never_called(call.scope.node, outline):
            continue
        if function == "open" and call.args and qualified_name(call.args[0]) == "os.devnull":
            continue
        if function == "open" and _opens_for_writing(call, name):
            function = "open for writing"
        yield at(call, message=refusal_message(f"{name}()", _ADVICE[function]))
