"""The check over a program's syntax tree. The host's half is kernel/python/check.ts."""

from typing import Any

from ..source import parse


def analyze(code: str, context: dict[str, Any]) -> dict[str, Any]:
    try:
        parse(code)
    except SyntaxError as error:
        return {"syntax": {"line": error.lineno or 1, "column": error.offset or 1, "message": error.msg}}
    return {}
