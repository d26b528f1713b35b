"""The standard modules in the snapshot. Any other is compiled from source by each program that imports it."""

import importlib
import sys

PRELOADED = """
    abc argparse ast asyncio base64 bisect calendar collections collections.abc configparser contextlib contextvars copy
    csv dataclasses datetime decimal difflib enum fnmatch fractions functools glob graphlib hashlib heapq hmac html
    html.parser inspect io ipaddress itertools json keyword logging math operator os pathlib pkgutil posixpath pprint
    queue random re secrets shlex shutil statistics string struct subprocess symtable tempfile textwrap time tokenize
    tomllib traceback types typing unicodedata urllib.parse uuid warnings weakref xml.etree.ElementTree zlib
    _strptime encodings.ascii encodings.cp437 encodings.latin_1 encodings.unicode_escape encodings.utf_8_sig
"""

# These need Pyodide's bridge to JavaScript, which the sandbox has cut.
UNAVAILABLE = "_ctypes _pyodide _pyodide_core pyodide"

sys.modules.update(dict.fromkeys(UNAVAILABLE.split()))
for name in PRELOADED.split():
    importlib.import_module(name)
