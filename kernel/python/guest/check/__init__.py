"""The check over a program's syntax tree. The host's half is kernel/python/check.ts, which has the result's form."""

import ast
import gc
import re
import traceback
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from ..source import clean, parse
from .awaits import find_asyncio_missing_awaits, find_misplaced_awaits, find_own_missing_awaits
from .calls import HostCalls, find_missing_payloads, keys_set
from .chains import require_short_chains
from .escapes import find_changed_escapes
from .imports import find_failing_imports, find_unknown_functions
from .names import GLOBALS, find_unknown_names
from .nodes import text_of
from .outline import Outline
from .syntax import describe_syntax_error
from .unavailable import find_unavailable_calls

_FORMAT_FIELD = re.compile(r"[{(\[.](\w+)[})\]:!]")


def _named_properties(outline: Outline) -> list[str]:
    texts = [text for node in outline.all(ast.Constant) if (text := text_of(node))]
    return list(
        {node.attr for node in outline.all(ast.Attribute) if getattr(node.value, "id", None) != "sys"}
        | {node.arg for node in outline.all(ast.arg)}
        | {name for node in outline.all(ast.MatchClass) for name in node.kwd_attrs}
        | {node.target.id for node in outline.all(ast.AnnAssign) if isinstance(node.target, ast.Name)}
        | {text for text in texts if text.isidentifier()}
        | {name for text in texts for name in _FORMAT_FIELD.findall(text)}
    )


def _review(module: ast.Module, text: str, context: dict[str, Any], errors: list[str]) -> dict[str, Any]:
    def run(rule: Callable[..., Iterable], *args: object, most: int | None = context["maxProblems"]) -> list:
        """A rule that fails says nothing of the program, so it costs only its own findings."""
        try:
            return list(islice(rule(*args), most))
        except Exception:
            errors.append(traceback.format_exc())
            return []

    outline = Outline(module)
    roots = frozenset(context["roots"])
    # A star import may replace a namespace, as that of `math` replaces `pi`.
    host = HostCalls(outline, () if any(alias.name == "*" for alias in outline.all(ast.alias)) else roots)
    return {
        "problems": [
            *run(find_failing_imports, outline, roots | GLOBALS, context["sandboxed"]),
            *(run(find_unavailable_calls, outline) if context["sandboxed"] else ()),
            *run(find_misplaced_awaits, outline),
            *run(find_own_missing_awaits, outline, host.calls),
            *run(find_asyncio_missing_awaits, outline, host.calls),
            *run(find_changed_escapes, outline, text),
        ],
        "unknown": [*run(find_unknown_names, outline, roots | GLOBALS), *run(find_unknown_functions, outline)],
        "payloads": run(find_missing_payloads, outline, frozenset(context["payloadKeys"])),
        "paths": host.paths,
        "calls": run(host.describe, most=None),
        "keysSet": keys_set(outline),
        "properties": _named_properties(outline),
    }


def analyze(code: str, context: dict[str, Any]) -> dict[str, Any]:
    text = clean(code)
    errors: list[str] = []
    # Collections would walk the growing tree again and again, and find nothing to free.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        require_short_chains(text)
        return {**_review(parse(code), text, context, errors), "errors": errors}
    except SyntaxError as error:
        return {"syntax": describe_syntax_error(error, text)}
    except Exception:
        return {"errors": [traceback.format_exc()]}
    finally:
        if was_collecting:
            gc.enable()
