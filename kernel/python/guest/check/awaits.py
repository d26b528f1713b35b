"""An awaitable used as its result, and `await` where it cannot stand."""

import ast
import asyncio
from collections.abc import Container, Iterator
from types import CoroutineType

from .flow import AWAITABLE, LIST, Flow, Value, calls_of
from .nodes import Finding, assigned_value, at, catches, qualified_name, receiving_call
from .outline import Outline
from .uses import use_of

_GATHER = "Write `await asyncio.gather(*calls)`, with the star."


def _needs_result(node: ast.AST, host_calls: Container[ast.AST], is_awaited: bool) -> bool:
    use = use_of(node)
    if use is None:
        return receiving_call(node) in host_calls
    if use["use"] == "attribute":
        return not hasattr(asyncio.Task, use["name"]) and not hasattr(CoroutineType, use["name"])
    # What is awaited elsewhere, or is a task, may be tested or printed as such.
    return not (is_awaited and isinstance(node, ast.Name) and use["use"] in ("condition", "value"))


def _is_handled(value: Value) -> bool:
    parent = value.node.parent
    return isinstance(parent, ast.Await) or (isinstance(parent, ast.Call) and "asyncio." in qualified_name(parent.func))


def missing_awaits(flow: Flow, callee: str, host_calls: Container[ast.AST]) -> Iterator[Finding]:
    is_awaited = any(_is_handled(value) for value in flow.values)
    for node, wrappers, _ in flow.values:
        if wrappers[:1] == (AWAITABLE,) and _needs_result(node, host_calls, is_awaited):
            if catches(node, "TypeError", "AttributeError"):
                continue
            if isinstance(node, ast.Name):
                advice = f"`{node.id}` holds a call of {callee} that was not awaited. Put `await` before that call."
            elif isinstance(node.parent, ast.Attribute | ast.Subscript):
                advice = f"{callee}(…) must be awaited first. Write `(await {callee}(…))`, in parentheses."
            else:
                advice = f"{callee}(…) gives an awaitable, not its result. Put `await` before it."
            yield at(node, message=advice)
            return
        if wrappers[:2] == (LIST, AWAITABLE) and isinstance(node.parent, ast.Call):
            name = qualified_name(node.parent.func)
            if name in ("sum", "any", "all", "json.dumps") or getattr(node.parent.func, "attr", "") == "join":
                yield at(node, message=f"This holds calls of {callee} that were not awaited. {_GATHER}")


def _is_last(statement: ast.stmt) -> bool:
    """A program's last expression is its result, which is awaited. It may stand under `if __name__ == "__main__"`."""
    block = statement.parent
    if isinstance(block, ast.If) and getattr(getattr(block.test, "left", None), "id", None) == "__name__":
        return block.body[-1] is statement and _is_last(block)
    return isinstance(block, ast.Module) and block.body[-1] is statement


def find_own_missing_awaits(outline: Outline, host_calls: Container[ast.AST]) -> Iterator[Finding]:
    for function in outline.all(ast.AsyncFunctionDef):
        for call in calls_of(function, outline):
            if isinstance(call.parent, ast.Expr) and not _is_last(call.parent):
                yield at(
                    call,
                    message=f"{function.name}(…) is async, so it runs only if awaited. Put `await` before it.",
                )
            else:
                yield from missing_awaits(Flow(call, outline, follows_result=False), function.name, host_calls)


def find_asyncio_missing_awaits(outline: Outline, host_calls: Container[ast.AST]) -> Iterator[Finding]:
    for call in outline.all(ast.Call):
        name = qualified_name(call.func)
        if name == "asyncio.sleep" and isinstance(call.parent, ast.Expr) and not _is_last(call.parent):
            yield at(call, message="asyncio.sleep(…) waits only if awaited. Put `await` before it.")
        elif name in ("asyncio.gather", "asyncio.wait", "asyncio.wait_for"):
            yield from missing_awaits(Flow(call, outline, follows_result=False), name, host_calls)


def find_misplaced_awaits(outline: Outline) -> Iterator[Finding]:
    for node in outline.all(ast.Await, ast.AsyncFor, ast.AsyncWith):
        function = node.scope.function.node
        if isinstance(function, ast.FunctionDef):
            advice = f"Write `async def {function.name}`, and await its calls."
            yield at(node, message=f"`await` cannot stand in a plain `def`. {advice}")
        elif isinstance(function, ast.Lambda):
            yield at(node, message="`await` cannot stand in a lambda. Await the value first, or use `async def`.")
        elif isinstance(node, ast.Await) and isinstance(node.value, ast.List | ast.ListComp | ast.Tuple):
            yield at(node, message=f"A list cannot be awaited. {_GATHER}")
        elif isinstance(node.scope.node, ast.GeneratorExp) and _is_iterated(node.scope.node):
            advice = "Put square brackets around it, to make a list."
            yield at(
                node, message=f"`await` makes this generator asynchronous, so it cannot be iterated here. {advice}"
            )
    for call in outline.all(ast.Call):
        is_list = len(call.args) == 1 and isinstance(
            assigned_value(call.args[0]), ast.List | ast.ListComp | ast.GeneratorExp
        )
        if is_list and qualified_name(call.func) == "asyncio.gather":
            yield at(call, message=f"asyncio.gather takes separate arguments, not a list. {_GATHER}")


def _is_iterated(generator: ast.GeneratorExp) -> bool:
    name = qualified_name(generator.parent.func) if isinstance(generator.parent, ast.Call) else ""
    return name in ("any", "all", "max", "min", "next") or use_of(generator) is not None
