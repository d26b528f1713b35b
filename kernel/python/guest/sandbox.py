"""Tells a sandboxed program which action to use for files, commands and the network.

This is no boundary: the interpreter has none of those. It keeps its empty file system from giving false answers.
"""

import _thread
import asyncio
import builtins
import os
import sys
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from .errors import FabricError
from .link import Link
from .source import PROGRAM_FILE

_READ = "Use `await pi.read(path)`."
_WRITE = "Use `await pi.write(path, text)` or pi.edit."
_STAT = "Use `await pi.exists(path)` or pi.stat."
_LIST = "Use `await pi.ls(path)` or `await pi.find(pattern)`."
_COMMAND = "Use `await pi.bash(command)`."
_NETWORK = "Use `await http.request(url)`."
_THREADS = "Call the function directly, and use asyncio.gather to run calls side by side."
_FOLDER = "Paths in pi.* calls are relative to the workspace, and pi.bash takes `cwd`."

# By audit event, which also covers the modules that a program imports later.
_EVENTS = {
    event: advice
    for events, advice in (
        ("os.listdir os.scandir os.walk os.fwalk glob.glob pathlib.Path.glob pathlib.Path.rglob", _LIST),
        ("os.mkdir", "pi.write creates the folders that a file needs. For an empty one, use pi.bash."),
        ("os.remove os.rmdir shutil.rmtree", "Use `await pi.remove(path)`."),
        ("os.rename shutil.move", "Use `await pi.move(source, target)`."),
        ("shutil.copyfile shutil.copytree", "Use `await pi.copy(source, target)`."),
        ("os.truncate os.utime tempfile.mkstemp tempfile.mkdtemp", _WRITE),
        ("os.chmod os.chown os.link os.symlink os.system os.exec os.fork os.posix_spawn", _COMMAND),
        ("os.chdir", _FOLDER),
        ("socket.__new__ socket.getaddrinfo socket.gethostbyname urllib.Request http.client.connect", _NETWORK),
    )
    for event in events.split()
}

# These have no event, or fail in another way before they reach it.
_FUNCTIONS = (
    ("os", "stat lstat access readlink statvfs", _STAT),
    ("os", "getcwd", _FOLDER),
    ("os", "popen", _COMMAND),
    ("os", "pipe", _THREADS),
    ("os", "mkdir makedirs", _EVENTS["os.mkdir"]),
    ("shutil", "copy copy2 copyfile copytree", _EVENTS["shutil.copyfile"]),
    ("shutil", "which disk_usage", _COMMAND),
    ("subprocess", "Popen", _COMMAND),
    ("tempfile", "gettempdir _gettempdir", "Use io.StringIO, or pi.write."),
    ("asyncio", "create_subprocess_exec create_subprocess_shell", _COMMAND),
    ("asyncio", "open_connection start_server", _NETWORK),
    ("asyncio", "to_thread", _THREADS),
)

# These look for the standard library's own files, or for the system's optional settings.
_MAY_LOOK = ("importlib", "_frozen_importlib", "zipimport", "linecache", "inspect", "sysconfig")
_MAY_LOOK += ("gettext", "mimetypes", "zoneinfo")
_PASS_VARIABLES_ON = ("os", "posixpath", "pathlib", "collections.abc", "_collections_abc", __name__)
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def advice_by_function() -> dict[str, str]:
    """What the check says of a call that would be refused here. Most events have their function's name."""
    listed = {f"{module}.{name}": advice for module, names, advice in _FUNCTIONS for name in names.split()}
    return _EVENTS | listed | {"open": _READ, "open for writing": _WRITE}


def refusal_message(name: str, advice: str) -> str:
    return f"{name} does not work in the sandbox. {advice}"


def _is_for_library() -> bool:
    frame = sys._getframe(1)
    while frame and frame.f_code.co_filename != PROGRAM_FILE:
        module = frame.f_globals.get("__name__", "")
        # The relative path between two others does not depend on the current folder.
        if module.startswith(_MAY_LOOK) or (module, frame.f_code.co_name) == ("posixpath", "relpath"):
            return True
        frame = frame.f_back
    return False


def _is_asked_by_program() -> bool:
    frame = sys._getframe(1)
    while frame.f_globals.get("__name__") in _PASS_VARIABLES_ON:
        frame = frame.f_back
    return frame.f_globals.get("__name__") == "__main__"


def install_refusals(link: Link) -> None:
    def refuse(name: str, advice: str) -> NoReturn:
        message = refusal_message(name, advice)
        link.refusals[message] = None
        # It is no OSError, which `os.path.exists` and `glob` would take for a missing file.
        raise FabricError(message, "unsupported")

    def audit(event: str, args: tuple) -> None:
        if event in _EVENTS and not _is_for_library():
            refuse(event.removesuffix(".__new__"), _EVENTS[event])
        elif event == "open" and args[0] != os.devnull and not _is_for_library():
            refuse("open()", _WRITE if args[2] & _WRITING_FLAGS else _READ)
        elif event == "sqlite3.connect" and args[0] != ":memory:":
            refuse("A database in a file", _COMMAND)

    def guarded(name: str, advice: str, real: Callable) -> Callable:
        return lambda *args, **options: real(*args, **options) if _is_for_library() else refuse(name, advice)

    def refusal(name: str, advice: str) -> Callable[..., Any]:
        return lambda *_args, **_options: refuse(name, advice)

    def guarded_variables(real: Callable) -> Callable:
        advice = 'Read a variable with `await pi.bash("echo $NAME")`, and set one in the command that needs it.'
        return lambda *args: refuse("os.environ", advice) if _is_asked_by_program() else real(*args)

    def find_spec(module: str, *_: object) -> None:
        if module == "tzdata":
            refuse("zoneinfo", 'Use datetime.timezone, or `await pi.bash("TZ=Europe/Paris date")`.')

    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))
    for name in ("__getitem__", "__setitem__", "__iter__"):
        setattr(os._Environ, name, guarded_variables(getattr(os._Environ, name)))
    for module_name, names, advice in _FUNCTIONS:
        module = __import__(module_name)
        for name in names.split():
            real = getattr(module, name, None)
            if isinstance(real, type):
                real.__init__ = refusal(module_name, advice)
            else:
                setattr(module, name, guarded(f"{module_name}.{name}", advice, real))
    threading.Thread.start = _thread.start_new_thread = refusal("A thread", _THREADS)
    asyncio.BaseEventLoop.run_in_executor = refusal("run_in_executor", _THREADS)
    no_input = refusal("Standard input", "Pass text in `payloads`, and read it as π.key.")
    builtins.input = no_input
    sys.stdin = type("NoInput", (), dict.fromkeys(("read", "readline", "readlines", "__iter__"), no_input))()
    sys.addaudithook(audit)
