"""Checks the generated shims against the headers that are committed to PyTorch's repository.

Those headers are committed so that no change to the shims' ABI goes unnoticed.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from schemac.backends.aten.aoti.shims import Shim
from schemac.base.diagnostics import Diagnostic, Location
from schemac.base.inputs import exists, read_text
from schemac.base.output import File
from schemac.context.aten import AtenContext

_DECLARATION = re.compile(r"(?:^#if\b([^\n/]*).*\s*)?^AOTI_TORCH_EXPORT\s+(\w+\s+(\w+)\s*\([^;]*);", re.MULTILINE)
_UPDATE = "pass --update-aoti-c-shim to write the header anew"


def preface_of(name: str, context: AtenContext) -> str:
    """Returns the comment for the top of a header: that of the committed header if there is one, or else a banner.

    An update keeps the comment, so that only declarations change in the repository.
    """
    path = _committed_path(f"{name}.h", context)
    comment, pragma, _ = read_text(path).partition("#pragma once") if path and exists(path) else ("", "", "")
    return comment if pragma else f"// {context.banner}\n\n"


def check_header(header: File, shims: Sequence[Shim], context: AtenContext) -> None:
    """Reports each shim that `header` adds to the committed header, removes from it or changes."""
    path = _committed_path(header.path, context)
    if path is None or not exists(path):
        message = "this header is missing, so the ABI of its shims is not checked"
        context.diagnostics.append(Diagnostic("shim-abi", message, Location(str(path)), _UPDATE, None, "warning"))
        return
    text = read_text(path)
    committed, wanted = _declarations(text), _declarations(header.text)
    for shim in shims:
        old = committed.pop(shim.name, None)
        if old is None:
            message = f"`{shim.name}` is not in {path.name}"
            context.diagnostics.append(Diagnostic("shim-abi", message, shim.operator.origin.locate("func"), _UPDATE))
        elif _abi_tokens(old) != _abi_tokens(wanted[shim.name]):
            _report_change(shim, wanted[shim.name][2], Location.in_text(str(path), text, old.start(3)), context)
    for name, old in committed.items():
        message = f"`{name}` is no longer generated, but compiled models may call it"
        context.diagnostics.append(Diagnostic("shim-abi", message, Location.in_text(str(path), text, old.start(3))))


def _report_change(shim: Shim, declaration: str, old: Location, context: AtenContext) -> None:
    message = f"this changes the ABI that compiled models call, to `{declaration}`"
    hint = f"list a new argument under a new version in {context.tree.shims}, and {_UPDATE}"
    context.diagnostics.append(Diagnostic("shim-abi", message, shim.operator.origin.locate("func"), hint, old))


def _committed_path(path: str, context: AtenContext) -> Path | None:
    folder = context.options.shim_headers
    return None if folder is None else Path(folder, PurePosixPath(path).name)


def _declarations(text: str) -> dict[str, re.Match[str]]:
    """Returns a header's shims by name. The groups of a match are the version guard, the signature and the name."""
    return {match[3]: match for match in _DECLARATION.finditer(text)}


def _abi_tokens(declaration: re.Match[str]) -> list[str]:
    """Returns the tokens of a declaration's version guard and signature, so that spacing does not count."""
    return re.findall(r"\w+|\S", f"{declaration[1] or ''} {declaration[2]}")
