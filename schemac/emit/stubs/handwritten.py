"""Lays generated definitions over one of PyTorch's own stubs, the host, and keeps the rest of it.

A type checker reads one file for a module, so a generated stub must also hold PyTorch's handwritten hints and
docstrings. PyTorch's stubs are 46,000 lines of formatted code, in which indentation alone shows where a definition
ends, so they are edited with regular expressions and not parsed.
"""

import re
from collections.abc import Mapping

from schemac.base.templates import indented

_BLOCK = r"^(?:{0}@.*\n)*{0}(?:def|class) (\w+)\b.*\n(?:(?:{0}[ )].*)?\n)*"
_TOP_LEVEL, _IN_CLASS = (re.compile(_BLOCK.format(indent), re.MULTILINE) for indent in ("", "    "))
_CLASS_BODY = r"^class {}\b.*\n((?:(?: .*)?\n)*)"
_DOCSTRING = re.compile(r':\n( +r?""")')


def over_module(host: str, definitions: Mapping[str, str]) -> str:
    """Returns the stub `host` with `definitions` in place of its top-level functions and classes of those names."""
    kept, ours = _replace(host, _TOP_LEVEL, definitions, "")
    if "\n__all__ = " not in kept:
        return f"{kept}\n{ours}"
    # A function that `__all__` lacks is one that PyTorch wraps in Python, and ours must not hide the wrapper.
    classes = [name for name, text in definitions.items() if "\nclass " in text and f'"{name}"' not in kept]
    return f"{kept}\n__all__ += {classes}\n\n{ours}" if classes else f"{kept}\n{ours}"


def over_class(host: str, name: str, definitions: Mapping[str, str]) -> str | None:
    """Returns the stub `host` with `definitions` laid over the methods of its class `name`, or None if it has none."""
    match = re.search(_CLASS_BODY.format(name), host, re.MULTILINE)
    if match is None:
        return None
    kept, ours = _replace(match[1], _IN_CLASS, definitions, "    ")
    return f"{host[: match.start(1)]}{kept}{ours}\n{host[match.end() :]}"


def exporting(host: str, submodules: list[str]) -> str:
    """Returns the stub `host` with a re-export of each submodule.

    pyright hides a submodule that its package imports without `as`, so those imports are removed.
    """
    plain = re.search(r"^from torch\._C import \([^)]*\)", host, re.MULTILINE)
    if plain:
        kept = re.sub(rf"\s+({'|'.join(submodules)}),", "", plain[0])
        host = host[: plain.start()] + kept + host[plain.end() :]
    return host + "".join(f"from . import {name} as {name}\n" for name in submodules)


def _replace(host: str, block: re.Pattern[str], definitions: Mapping[str, str], indent: str) -> tuple[str, str]:
    """Returns `host` without the blocks that `definitions` replace, and the definitions with the host's docstrings."""
    docstrings: dict[str, str] = {}

    def drop(match: re.Match[str]) -> str:
        name, text = match[1], match[0]
        if name not in definitions:
            return text
        if name not in docstrings and (start := _DOCSTRING.search(text)):
            docstrings[name] = text[start.start(1) : text.rindex('"""') + 3]
        return ""

    kept = block.sub(drop, host)
    ours = []
    for name, text in definitions.items():
        text = indented(text, indent) if indent else text
        ours.append(text.replace(": ...", f":\n{docstrings[name]}", 1) if name in docstrings else text)
    return kept, "\n\n".join(ours) + "\n"
