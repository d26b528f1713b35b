r"""Python keeps the backslash of "\d", but reads "\b" as a backspace and "\1" as a control character."""

import ast
import re
from collections.abc import Iterator

from .nodes import Finding, at, qualified_name, text_of
from .outline import Outline

_CONTROL = re.compile("[\x01-\x08]")
_ESCAPE = re.compile(r"\\(?:([b]|[1-7](?![0-7]))|.)", re.DOTALL)
_AROUND_WORD = re.compile("(?<!\\w)\x08[\\w(][^\\s\x08]{0,200}[\\w)]\x08(?!\\w)")
#: In a class, or in the usual pattern for a terminal's overstrike, the character itself is meant.
_IS_MEANT = re.compile("\\[[^][]{0,200}[\x01-\x08]|^\\.\x08$")
_AFTER_GROUP = re.compile("\\)[^\n)]{0,200}[\x01-\x07]")


def _source_of(node: ast.AST, lines: list[bytes]) -> str:
    spanned = lines[node.lineno - 1 : node.end_lineno]
    if len(spanned) == 1:
        return spanned[0][node.col_offset : node.end_col_offset].decode(errors="replace")
    spanned[0], spanned[-1] = spanned[0][node.col_offset :], spanned[-1][: node.end_col_offset]
    return b"\n".join(spanned).decode(errors="replace")


def _is_pattern(node: ast.AST, outline: Outline, hops: int = 1) -> bool:
    """Whether the text is a pattern or a replacement, rather than what is searched."""
    for _ in range(20):
        if not isinstance(node.parent, ast.BinOp):
            break
        node = node.parent
    parent = node.parent
    if isinstance(parent, ast.Assign):
        return hops > 0 and any(
            _is_pattern(load, outline, 0) for load in outline.readers.get(parent.targets[0], ())[:20]
        )
    if isinstance(parent, ast.keyword):
        return parent.arg in ("pattern", "repl")
    name = qualified_name(parent.func) if isinstance(parent, ast.Call) else ""
    if name in ("re.sub", "re.subn"):
        return node in parent.args[:2]
    return (name == "pi.grep" or (name.startswith("re.") and name != "re.escape")) and node in parent.args[:1]


def find_changed_escapes(outline: Outline, code: str) -> Iterator[Finding]:
    if "\\" not in code:
        return
    parts = [node for node in outline.all(ast.Constant) if _CONTROL.search(text_of(node) or "")]
    lines = code.encode(errors="replace").splitlines()
    for node in dict.fromkeys(part.parent if isinstance(part.parent, ast.JoinedStr) else part for part in parts):
        text = text_of(node) or "".join(text_of(part) or "xx" for part in node.values)
        is_pattern = _is_pattern(node, outline) and not _IS_MEANT.search(text)
        for letter in sorted(set(_ESCAPE.findall(_source_of(node, lines))) - {""}):
            character, meaning = ("\b", "a backspace") if letter == "b" else (chr(int(letter)), "a control character")
            if character in text and (is_pattern or (_AROUND_WORD if letter == "b" else _AFTER_GROUP).search(text)):
                advice = f'Write a raw string, r"…", or \\\\{letter}.'
                yield at(node, message=f"Python reads \\{letter} in this string as {meaning}. {advice}")
                break
