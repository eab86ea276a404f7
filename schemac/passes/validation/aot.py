"""Rules for the declarations of ahead-of-time (AOT) kernels."""

from collections.abc import Sequence

from schemac import ir
from schemac.base.diagnostics import Diagnostic
from schemac.context import Context
from schemac.ir.aot import AotHook


def check_hooks(library: ir.Library, operators: Sequence[ir.Operator], context: Context) -> None:
    """Reports each AOT kernel that does not name exactly one operator and a device, or that repeats another."""
    seen: dict[tuple[str, str], AotHook] = {}
    for hook in () if context.has_lost_entries else library.aot_hooks:
        named = [operator.name.text for operator in operators if hook.names(operator)]
        if len(named) != 1:
            _report(hook, _why_not(hook, named), context)
        elif hook.key not in context.profile.structured_keys:
            _report(hook, f"`{hook.key}` is not the dispatch key of a device", context)
        elif (first := seen.setdefault((hook.key, named[0]), hook)) is not hook:
            _report(hook, f"`{hook.name}` already has a {hook.key} kernel in {first.location.path}", context)


def _why_not(hook: AotHook, named: list[str]) -> str:
    """Returns the message for an AOT kernel whose name matches several operators, or none."""
    if named:
        return f"`{hook.name}` may be any of {', '.join(named)}"
    kind = "structured operator" if hook.is_structured else "unstructured operator that returns new tensors"
    return f"`{hook.name}` names no functional, {kind}"


def _report(hook: AotHook, message: str, context: Context) -> None:
    context.diagnostics.append(Diagnostic("bad-aot-hook", message, hook.location))
