"""Compiles a program as the body of an async function whose variables are the module's globals."""

import __future__

import ast
import inspect
import warnings
from collections.abc import Container
from types import CodeType

from ..source import PROGRAM_FILE, clean, parse
from .blocking import SLEEP as SLEEP
from .blocking import await_blocking_calls
from .deferred import deferred_calls, may_await_deferred
from .scopes import FUNCTIONS, become, call, copy_of, dotted, name, nodes_of
from .unexamined import unexamined_calls

# The names by which compiled code reaches the guest.
NO_VALUE = "__no_value__"
LAST_EXPRESSION = "__last_expression__"
UNEXAMINED = "__unexamined__"
DEFERRED = "__deferred__"
AWAITS_DEFERRED = "__awaits_deferred__"


def _bound_names(scope: ast.AST) -> set[str]:
    names = set()
    for node in nodes_of(scope):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            names.add(node.name)
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
    return names - {None, "*"}


def _redirect_nonlocals(scope: ast.AST, enclosing: set[str]) -> None:
    """`nonlocal n` also reaches a top-level `n`, as it would if the program were a function."""
    nodes = list(nodes_of(scope))
    own = set()
    if isinstance(scope, FUNCTIONS):
        own = _bound_names(scope) | {node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)}
    for node in nodes:
        if isinstance(node, ast.Nonlocal):
            own -= set(node.names)
            kinds = [ast.Nonlocal([one]) if one in enclosing else ast.Global([one]) for one in node.names]
            become(node, ast.If(ast.Constant(True), kinds, []))
    for node in nodes:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            _redirect_nonlocals(node, enclosing | own)


def _adapt_top_level(module: ast.Module) -> int:
    """Rewrites what only a module may hold, and gives the compiler's flags for its `__future__` imports."""
    flags = 0
    for node in list(nodes_of(module)):
        match node:
            case ast.Yield() | ast.YieldFrom():
                raise SyntaxError("'yield' outside function", (PROGRAM_FILE, node.lineno, node.col_offset + 1, ""))
            case ast.Global():
                become(node, ast.Pass())
            case ast.AnnAssign():
                node.simple = 0
            case ast.Return(value=None):
                node.value = name(NO_VALUE)
            case ast.ImportFrom(module="__future__"):
                for one in node.names:
                    flags |= __future__.annotations.compiler_flag if one.name == "annotations" else 0
                become(node, ast.Pass())
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                run = ast.Subscript(name("__builtins__"), ast.Constant("exec"), ast.Load())
                become(node, ast.Expr(ast.Call(run, [ast.Constant(ast.unparse(node))], [])))
    return flags


def _call_unused_main(module: ast.Module) -> None:
    main = next((node for node in module.body if isinstance(node, FUNCTIONS) and node.name == "main"), None)
    if main is None or len(main.args.args) > len(main.args.defaults):
        return
    is_used = any(isinstance(node, ast.Name) and node.id == "main" for node in ast.walk(module))
    if not is_used and not any(isinstance(node, ast.Return) for node in nodes_of(module)):
        module.body.append(ast.copy_location(ast.Expr(call("main")), main))


def _return_last_expression(body: list[ast.stmt]) -> None:
    match body[-1:]:
        case [ast.Expr(value=value) as last]:
            become(last, ast.Return(call(LAST_EXPRESSION, value)))
        case [ast.If(test=ast.Compare(left=left), body=inner)] if dotted(left) == "__name__":
            _return_last_expression(inner)


def _compile(code: str, roots: Container[str]) -> CodeType:
    module, text = parse(code), clean(code)
    _call_unused_main(module)
    if "asyncio" in text or "sleep" in text:
        await_blocking_calls(module)
    if "nonlocal" in text:
        _redirect_nonlocals(module, set())
    flags = _adapt_top_level(module)
    unexamined = unexamined_calls(module, roots)
    deferred = list(deferred_calls(module, roots))
    if deferred and may_await_deferred(module, roots):
        module.body.insert(0, ast.Expr(call(AWAITS_DEFERRED)))
    for node in deferred:
        node.func = call(DEFERRED, node.func)
    for node in unexamined:
        become(node, call(UNEXAMINED, copy_of(node)))
    _return_last_expression(module.body)

    wrapper = ast.parse(f"async def program(): return {NO_VALUE}")
    names = sorted(_bound_names(module))
    wrapper.body[0].body[:0] = [ast.Global(names), *module.body] if names else module.body
    compiled = compile(ast.fix_missing_locations(wrapper), PROGRAM_FILE, "exec", flags, dont_inherit=True)
    function = next(one for one in compiled.co_consts if isinstance(one, CodeType))
    # Without these flags, `locals()`, `eval` and `exec` see the globals, as they do in a module.
    return function.replace(co_flags=function.co_flags & ~(inspect.CO_OPTIMIZED | inspect.CO_NEWLOCALS))


def compile_program(code: str, roots: Container[str]) -> CodeType:
    """Evaluating the result gives a coroutine."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _compile(code, roots)
    except RecursionError:
        raise SyntaxError("The program is nested too deep. Split its longest expression.") from None
