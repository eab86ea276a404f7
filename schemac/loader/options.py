"""Checks the options against the profile, and reads the selection and the AOT kernels that they name."""

from pathlib import Path
from typing import Literal

from attrs import evolve, fields

from schemac import ir
from schemac.context import Context
from schemac.diagnostics import Diagnostic, Location, did_you_mean
from schemac.options import InputKind, Options

_FOR_ALL = {"library", "profile", "tags"}
_FOR_A_LIBRARY = _FOR_ALL | {"overlays", "deprecated", "devices", "per_operator_headers", "symint", "stub_package"}
_FOR_PYTORCH = _FOR_A_LIBRARY | {
    *("templates", "autograd_templates", "release", "rocm", "keys", "static_dispatch", "operators", "selection"),
    *("all_schemas", "register", "shims", "shim_headers", "update_shims", "extend_shims"),
}
_FOR_EXECUTORCH = _FOR_ALL | {
    *("operators", "selection", "aten", "fallbacks", "custom_ops"),
    *("aten_mode", "manual_registration", "exception_boundary"),
}
# What a message calls each kind of input, and the options that it takes.
_KINDS: dict[InputKind, tuple[str, set[str]]] = {
    "library": ("a library", _FOR_A_LIBRARY),
    "tree": ("PyTorch's tree", _FOR_PYTORCH | {"aot_ops"}),
    "overlay": ("an overlay that is the source", _FOR_PYTORCH | {"aten"}),
    "kernels": ("an ExecuTorch kernel file", _FOR_EXECUTORCH),
}
# These say how to read one kind of input. `diff` gives them to both of its sides, which may be of two kinds.
_FOR_READING = {"library", "aten", "custom_ops", "deprecated", "fallbacks", "release", "templates"}


def refuse_foreign_options(context: Context) -> None:
    """Reports each option that is set, and that only another kind of input has."""
    called, own = _KINDS[context.kind]
    if context.kind == "overlay" and context.options.library != context.library_name:
        own = own - {"library"}
    allowed = own if context.backends else own | _FOR_READING
    defaults = Options()
    for name in [option.name for option in fields(Options) if option.name not in allowed]:
        if getattr(context.options, name) != getattr(defaults, name):
            others = [other for other, options in _KINDS.values() if name in options and other != called]
            _report(f"the option `{name}` does not apply to {called}", f"it is for {' or '.join(others)}", context)


def apply_options(context: Context) -> None:
    _check_devices(context)
    _check_keys(context)
    _select(context)
    _apply_release(context)


def _apply_release(context: Context) -> None:
    if not context.knows_release:  # no backend can say what would be wrong with its C++
        context.profile = evolve(context.profile, checking_backends=())
    elif "aot_header" not in context.profile.outputs:
        if context.options.aot_ops and context.kind == "tree":
            _report("there are no AOT kernels here to declare", "they need the tree of a later PyTorch", context)
    elif context.tree.aot_ops:
        from schemac.loader.aot import read_hooks  # few runs need it

        context.aot_hooks = read_hooks(context.tree.aot_ops, context)


def _check_devices(context: Context) -> None:
    known = context.profile.device_keys
    for device in [each for each in context.options.devices if each not in known]:
        _report(f"`{device}` is not a device that needs asking for", did_you_mean(device, known), context)


def _check_keys(context: Context) -> None:
    known = context.profile.dispatch_keys
    for key in context.options.keys:
        # PyTorch's mobile builds also name backends that have no generated code, such as Vulkan.
        if key not in known and (hint := did_you_mean(key, known)):
            _report(f"`{key}` is not a dispatch key with kernels", hint, context, "warning")
    for key in context.options.static_dispatch:
        if key not in context.built_keys:
            hint = "its device is not asked for, or the list of backends leaves it out"
            _report(f"static dispatch cannot call `{key}`", hint if key in known else did_you_mean(key, known), context)


def _select(context: Context) -> None:
    names, path = context.options.operators, context.options.selection
    if names is not None and path is not None:
        _report("operators are selected both by name and by a file", "keep one of them", context)
    elif path is not None:
        from schemac.loader.selection import read_selection  # few runs need its classes

        context.selection = read_selection(Path(path), context)
    elif names is not None:
        context.selection = ir.Selection.of_names(names)
        for name in [each for each in names if "::" not in each]:
            _report(f"`{name}` selects no operator", f"write `{context.library_name}::{name}`", context, "warning")


def _report(message: str, hint: str, context: Context, severity: Literal["error", "warning"] = "error") -> None:
    context.diagnostics.append(Diagnostic("bad-option", message, Location(str(context.source)), hint, None, severity))
