"""Says what a syntax error means for the program's author."""

import re
from typing import Any

_JAVASCRIPT = re.compile(
    r"""^\s*(?:(?:export\s+)?(?:const|let|var)\s+[\w{[]|(?:export\s+)?(?:async\s+)?function\b[\s\w*]{0,80}\(|//|/\*
    |import\s[^\n]{0,200}\sfrom\s+["']|(?:if|for|while)\s*\([^\n]{0,200}\)\s*\{|try\s*\{|throw\s+new\b)
    |[\w)]\s*=>|[=!]==|&&|\|\||\w\?\.\w|\bnew\s+[A-Z]\w*\(|`""",
    re.VERBOSE,
)
_STRING_OR_COMMENT = re.compile(r""""[^"\n]*"?|'[^'\n]*'?|#.*""")
_KEYWORD_ARGUMENT = re.compile(
    r"[(,]\s*(from|in|as|is|if|for|class|global|import|async|not|with)\s*=(?!=)|^\s*(from)\s*="
)
_MAX_READ_CHARS = 2000


def _advice(error: SyntaxError, line: str) -> str:
    bare = _STRING_OR_COMMENT.sub('""', line)
    if _JAVASCRIPT.search(bare):
        return " The code must be Python, not TypeScript or JavaScript."
    if keyword := _KEYWORD_ARGUMENT.search(bare):
        name = keyword[1] or keyword[2]
        return f' `{name}` is a keyword, so pass the arguments as a dict: {{"{name}": …}}.'
    if error.msg.startswith(("unterminated", "f-string", "(unicode error)")):
        return " Pass text with quotes, braces, backslashes or line breaks in `payloads`, and read it as π.key."
    return ""


def describe_syntax_error(error: SyntaxError, code: str) -> dict[str, Any]:
    lines = re.split(r"\r\n?|\n", code)
    number = min(max(error.lineno or 1, 1), len(lines))
    message = f"{error.msg[:1].upper()}{error.msg[1:]}"
    message += "" if message.endswith((".", "?")) else "."
    advice = _advice(error, lines[number - 1][:_MAX_READ_CHARS])
    return {"line": number, "column": max(error.offset or 1, 1), "message": message + advice}
