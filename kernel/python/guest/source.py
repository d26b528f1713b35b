"""Reads a program as models send it. Every line and column stays where its author put it."""

import ast
import re
import warnings

PROGRAM_FILE = "<program>"

_FENCED = re.compile(r"\A(\s*)(`{3,}|~{3,})[\w+-]*[ \t]*(\n.*\n)[ \t]*\2\s*\Z", re.DOTALL)


def clean(code: str) -> str:
    text = code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    fenced = _FENCED.match(text)
    return fenced[1] + fenced[3] if fenced else text


def _is_indented(text: str) -> bool:
    first = next((line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")), "")
    return first.startswith((" ", "\t"))


def _parse_indented(text: str) -> ast.Module:
    """Removing the indentation would also change the text of multi-line strings."""
    try:
        module = ast.parse(f"if 1:\n{text}", PROGRAM_FILE)
    except SyntaxError as error:
        error.lineno = max(1, (error.lineno or 1) - 1)
        error.msg = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) - 1), error.msg)
        raise
    module.body[:1] = module.body[0].body
    return ast.increment_lineno(module, -1)


def parse(code: str) -> ast.Module:
    text = clean(code)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _parse_indented(text) if _is_indented(text) else ast.parse(text, PROGRAM_FILE)
    except (RecursionError, MemoryError):
        raise SyntaxError("The program is nested too deep. Split its longest expression.") from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None
