"""Turns `asyncio.run(x)` into `await x`. A program already runs in the loop, which cannot block for the host."""

import ast

from .scopes import become, call, copy_of, dotted, nodes_of

SLEEP = "__sleep__"

STARTS_TASKS = {"gather", "create_task", "ensure_future", "wait", "wait_for", "as_completed", "shield", "Task"}


def _runner_names(nodes: list[ast.AST]) -> set[str]:
    names = {"asyncio.run"}
    for node in nodes:
        if isinstance(node, ast.Import):
            names.update(f"{one.asname}.run" for one in node.names if one.name == "asyncio" and one.asname)
        elif isinstance(node, ast.ImportFrom) and node.module == "asyncio":
            names.update(one.asname or "run" for one in node.names if one.name in ("run", "*"))
    return names


def _may_await_sleep(nodes: list[ast.AST]) -> bool:
    """`time.sleep` keeps the sandbox's processor busy. Awaiting differs from it only if another task could run."""
    words = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "name")}
    imports_time = any(isinstance(node, ast.Import) and "time" in (one.name for one in node.names) for node in nodes)
    return imports_time and words.isdisjoint(STARTS_TASKS)


def await_blocking_calls(module: ast.Module) -> None:
    """A plain function that blocks becomes async, if each use of it is a call in a place that can await."""
    nodes = list(ast.walk(module))
    runners = _runner_names(nodes)

    def runs_loop(node: ast.Call) -> bool:
        path = dotted(node.func)
        return len(node.args) == 1 and (path in runners or path.endswith(".run_until_complete"))

    plain = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef) and not node.decorator_list}
    scopes = [module, *(node for node in nodes if isinstance(node, ast.AsyncFunctionDef))]
    calls = {scope: [n for n in nodes_of(scope) if isinstance(n, ast.Call)] for scope in [*scopes, *plain.values()]}

    blocking: set[str] = set()
    while found := {
        key
        for key, function in plain.items()
        if key not in blocking and any(runs_loop(n) or dotted(n.func) in blocking for n in calls[function])
    }:
        blocking |= found
    while True:
        awaitable = [node for scope in [*scopes, *(plain[key] for key in blocking)] for node in calls[scope]]
        callees = {node.func for node in awaitable}
        used_otherwise = {n.id for n in nodes if isinstance(n, ast.Name) and n.id in blocking and n not in callees}
        if not used_otherwise:
            break
        blocking -= used_otherwise

    awaited = {node.value: node for node in nodes if isinstance(node, ast.Await)}
    may_await_sleep = _may_await_sleep(nodes)
    for node in reversed(awaitable):
        if runs_loop(node):
            become(awaited.get(node, node), ast.Await(node.args[0]))
        elif may_await_sleep and dotted(node.func) == "time.sleep" and len(node.args) == 1:
            become(awaited.get(node, node), ast.Await(call(SLEEP, *node.args)))
        elif dotted(node.func) in blocking:
            become(node, ast.Await(copy_of(node)))
    for key in blocking:
        plain[key].__class__ = ast.AsyncFunctionDef
