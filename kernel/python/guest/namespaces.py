"""The globals through which a program reaches actions."""

import math
import re
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

from .calls import Calls
from .errors import FabricError, fold
from .records import list_names


class Namespace:
    """Its members are made on first use, as there may be thousands."""

    def __init__(self, path: str, members: list[str], stub: Callable[[str], Any]) -> None:
        self.__path = path
        self.__members = members
        self.__stub = stub

    def __dir__(self) -> list[str]:
        return list(dict.fromkeys(member.partition(".")[0] for member in self.__members))

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_Namespace")):
            raise AttributeError(name)
        names = self.__dir__()
        # This also finds `import_`, `actor_status`, and a tool under its own spelling, such as "get-sum".
        word = re.sub(r"[^\w$]", "_", name)
        matches = [word] if word in names else [one for one in names if fold(one) == fold(word)]
        if len(matches) != 1:
            raise AttributeError(f"{self.__path}.{name} does not exist. {self.__path} has: {list_names(names)}.")
        path, prefix = f"{self.__path}.{matches[0]}", f"{matches[0]}."
        inner = [member.removeprefix(prefix) for member in self.__members if member.startswith(prefix)]
        found = self.__stub(path) if matches[0] in self.__members else Namespace(path, inner, self.__stub)
        setattr(self, name, found)
        return found

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __iter__(self) -> Any:
        return iter(self.__dir__())

    def __repr__(self) -> str:
        return f"<namespace {self.__path}>"


def defer(function: Any) -> Any:
    """The program may have given a namespace's name to something else."""
    return getattr(function, "_fabric_deferred", function) if isinstance(function, FunctionType) else function


def create_namespaces(start: dict[str, Any], calls: Calls) -> dict[str, Any]:
    adapters = {path: kind for one in start["namespaces"] for path, kind in one.get("adapters", {}).items()}
    total = start.get("tokenBudget") or math.inf

    def stub(path: str) -> Any:
        adapter = adapters.get(path)
        if adapter == "log":
            return print
        if adapter == "budget":
            return SimpleNamespace(
                total=total, spent=lambda: calls.spent_tokens, remaining=lambda: max(0, total - calls.spent_tokens)
            )

        def action_for(is_deferred: bool) -> Callable:
            def action(*args: Any, **keywords: Any) -> Any:
                if adapter in start["refusals"]:
                    raise FabricError(f"{path} {start['refusals'][adapter]}", "unsupported")
                return calls.make(path, args, keywords, is_for_display=adapter == "display", is_deferred=is_deferred)

            action.__name__ = action.__qualname__ = path
            return action

        action = action_for(False)
        action._fabric_deferred = action_for(adapter != "display")
        return action

    roots = {one["name"]: Namespace(one["name"], one["members"].split(), stub) for one in start["namespaces"]}
    return {name: stub(path) for name, path in start["shortNames"].items()} | roots
