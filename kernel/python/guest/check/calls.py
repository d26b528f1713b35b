"""What a program does with the namespaces. The host judges that against the actions."""

import ast
from collections.abc import Collection, Iterator

from .awaits import missing_awaits
from .flow import Flow
from .nodes import Finding, at, call_of, catches, qualified_name, receiving_call, text_of
from .outline import Outline
from .samples import Sampler
from .uses import use_of

_MAX_SEGMENTS = 6
_INSPECTS = frozenset(("getattr", "hasattr", "dir", "help", "vars", "type"))
_TESTS_RESULT = ("KeyError", "LookupError", "IndexError", "TypeError", "AttributeError")
_PAYLOAD_NAMES = ("π", "payloads")


def _member(node: ast.AST) -> str | None:
    """The name that is read from a node, with a dot or a literal subscript."""
    parent = node.parent
    if isinstance(parent, ast.Attribute):
        return parent.attr
    return text_of(parent.slice) if isinstance(parent, ast.Subscript) and parent.value is node else None


class HostCalls:
    def __init__(self, outline: Outline, roots: Collection[str]) -> None:
        self._outline = outline
        self.calls: dict[ast.Call, list[str]] = {}
        self.paths: list[Finding] = []
        inspected = {name.id for name in outline.free if _is_inspected(name)}
        for name in outline.free:
            if name.id not in roots or (name.unassigned and name.unassigned.scope.parent) or _is_inspected(name):
                continue
            node, segments = name, [name.id]
            while len(segments) < _MAX_SEGMENTS and (member := _member(node)) is not None:
                node = node.parent
                segments.append(member)
            call = call_of(node)
            if call:
                self.calls[call] = segments
            is_tested = (name.id in inspected and name.place.is_conditional) or catches(
                name, "AttributeError", "NameError"
            )
            if not is_tested:
                self.paths.append(
                    at(name, segments=segments, isCalled=call is not None, isResultUsed=_is_result_used(call))
                )

    def describe(self) -> list[Finding]:
        flows = {call: Flow(call, self._outline, follows_result=True) for call in self.calls}
        results = {
            node: self.calls[call]
            for call, flow in flows.items()
            for node, wrappers, steps in flow.values
            if not wrappers and not steps
        }
        return [self._describe(call, flow, results) for call, flow in flows.items()]

    def _use_of(self, node: ast.AST) -> Finding | None:
        """A dict in an f-string does for a message, but not for a file, command or task."""
        if isinstance(node.parent, ast.FormattedValue) and node.parent.conversion == -1:
            text = node.parent.parent
            target = text.parent.targets[0] if isinstance(text.parent, ast.Assign) else None
            for one in self._outline.readers.get(target, [])[:20] if target else [text]:
                if self.calls.get(receiving_call(one), ["log"])[-1] != "log":
                    return at(node, use="text")
        return use_of(node)

    def _describe(self, call: ast.Call, flow: Flow, results: dict[ast.AST, list[str]]) -> Finding:
        segments = self.calls[call]
        is_spread = any(isinstance(argument, ast.Starred) for argument in call.args)
        uses = [
            {**use, "steps": steps}
            for node, wrappers, steps in flow.values
            if not wrappers and not catches(node, *_TESTS_RESULT) and (use := self._use_of(node))
        ]
        return at(
            call,
            segments=segments,
            sample=None if is_spread else Sampler(self._outline, results).arguments(call),
            guarded=bool(call.place.caught) or _is_settled(call),
            keys=list(_keys_of(call)),
            unawaited=list(missing_awaits(flow, ".".join(segments), self.calls)),
            uses=uses,
            isChanged=flow.is_changed,
        )


def _is_inspected(name: ast.Name) -> bool:
    return isinstance(name.parent, ast.Call) and qualified_name(name.parent.func) in _INSPECTS


def _is_result_used(call: ast.Call | None) -> bool:
    return call is not None and not isinstance(call.parent, ast.Expr | ast.Await | ast.Lambda | ast.BoolOp | ast.IfExp)


def _is_settled(call: ast.Call) -> bool:
    return any(keyword.arg == "return_exceptions" for keyword in getattr(call.parent, "keywords", ())[:2])


def _keys_of(call: ast.Call) -> Iterator[Finding]:
    yield from (at(keyword, name=keyword.arg) for keyword in call.keywords if keyword.arg)
    for argument in call.args:
        yield from (at(key, name=key.value) for key in getattr(argument, "keys", ()) if text_of(key))


def keys_set(outline: Outline) -> list[str]:
    """The keys that the program stores in any dict, so that a result may have them."""
    stores = (node for node in outline.all(ast.Subscript, ast.Attribute) if isinstance(node.ctx, ast.Store))
    return list({key for node in stores if (key := _member(node.value))})


def find_missing_payloads(outline: Outline, keys: Collection[str]) -> Iterator[Finding]:
    names = [name for name in outline.free if name.id in _PAYLOAD_NAMES and name.unassigned is None]
    # Any other use of the payloads, such as `"a" in payloads` or `payloads.get("a")`, may be a test for a key.
    reads = [(name, _member(name)) for name in names]
    may_test = any(key is None or call_of(name.parent) for name, key in reads)
    for name, key in reads:
        if key is None or key in keys or call_of(name.parent) or catches(name, "KeyError", "AttributeError"):
            continue
        if not (may_test and name.place.is_conditional) and isinstance(name.parent.ctx, ast.Load):
            yield at(name, name=key)
