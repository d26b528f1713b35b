"""Refuses a chain such as `a + b + …` that is so long that building its tree would overflow the interpreter's stack."""

import re

#: The compiler refuses far shorter chains, and the sandbox's stack has room for one of twice this length.
_MAX_LINKS = 4000
_LINKS = "-+*/%&|^@.(["
_TOKEN = re.compile(
    r"""\#.* | ('{3}|"{3}) (?:\\[\s\S]|[^\\])*? (?:\1|\Z) | (['"]) (?:\\[\s\S]|[^\\\n])*? (?:\2|$)
    | \\\n | \b(?:or|and)\b | [-+*/%&|^@.,;\n()\[\]{}]""",
    re.VERBOSE | re.MULTILINE,
)


def require_short_chains(text: str) -> None:
    if sum(map(text.count, _LINKS)) <= _MAX_LINKS:
        return
    # The links of the chain that is being read inside each open bracket.
    counts = [0]
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in (",", ";", "or", "and") or (token == "\n" and len(counts) == 1):
            counts[-1] = 0
        elif token in _LINKS:
            counts[-1] += 1
        if counts[-1] > _MAX_LINKS:
            line = text.count("\n", 0, match.start()) + 1
            raise SyntaxError("This expression is nested too deep. Split it, or use a list.", ("", line, 1, ""))
        if token in ("(", "[", "{"):
            counts.append(0)
        elif token in (")", "]", "}") and len(counts) > 1:
            counts.pop()
