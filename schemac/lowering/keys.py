"""Dispatch keys: those that serve an operator, and those that a build has."""

from collections.abc import Collection

from schemac import ir
from schemac.context import Context
from schemac.ir.operator import COMPOSITE_KEYS, EXPLICIT, EXPLICIT_NON_FUNCTIONAL, IMPLICIT, IMPLICIT_NESTED

# Where a backend has no kernel, the first of these that has one serves it.
FALLBACK_KEYS = (EXPLICIT, EXPLICIT_NON_FUNCTIONAL, IMPLICIT, IMPLICIT_NESTED)


def registered_keys(operator: ir.Operator, group: ir.Group | None) -> frozenset[str]:
    """The keys under which generated code registers a kernel: those written, and those that follow."""
    if operator.manual_kernel_registration:
        return frozenset()
    schema = operator.schema
    if group and group.is_structured:
        derived = [kernel.key for kernel in group.lead.kernels if kernel.is_structured]
        # Meta runs `meta` alone, and other backends get the remaining variants from their out kernel.
        return operator.keys.union(derived, ["Meta"], [] if operator is group.lead else [EXPLICIT_NON_FUNCTIONAL])
    if schema.name.is_inplace and len(schema.returns) == 1 and operator.keys.isdisjoint(COMPOSITE_KEYS):
        return operator.keys | {"Meta"}  # on Meta, such an operator just returns `self`
    return operator.keys


def fallback_key(registered: Collection[str]) -> str | None:
    return next((key for key in FALLBACK_KEYS if key in registered), None)


def needs_kernel(operator: ir.Operator, context: Context) -> bool:
    """Whether a backend outside PyTorch's tree may have to implement it, as it is more than a decomposition."""
    keys = operator.keys - context.disabled_keys
    return operator.structured_delegate is not None or not keys or not keys <= {IMPLICIT, IMPLICIT_NESTED}


def api_keys(context: Context) -> list[str]:
    """The keys with a C++ API of their own, such as `at::cpu::add`."""
    keys = dict.fromkeys([*context.profile.api_keys, *context.options.static_dispatch])
    return [key for key in keys if key in context.built_keys]


def static_keys(registered: Collection[str], context: Context) -> list[str]:
    """The backends among which static dispatch picks for an operator, before it falls back."""
    return [key for key in context.options.static_dispatch if key in registered]
