"""From a YAML entry to an Operator, with what the entry leaves unsaid spelled out."""

from functools import lru_cache
from typing import TypeVar

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.diagnostics import Origin
from schemac.ir.operator import FORMULA_LOOP, IMPLICIT, Variant
from schemac.loader.formats import Entry

_FUNCTION: frozenset[Variant] = frozenset({"function"})
T = TypeVar("T")


@lru_cache(maxsize=1024)
def _shared_set(items: tuple[T, ...]) -> frozenset[T]:
    return frozenset(items)


def to_operator(entry: Entry, origin: Origin, context: Context, known_tags: frozenset[str]) -> ir.Operator:
    schema = entry.func
    namespace = schema.name.namespace or context.library_name
    if schema.name.namespace:
        schema = evolve(schema, name=evolve(schema.name, namespace=""))
    # Loops on a functional entry are shorthand for a whole structured group.
    loops = entry.ufunc_inner_loop
    if entry.elementwise is not None or entry.dtypes:
        loops += (ir.UfuncLoop(FORMULA_LOOP, schema.ufunc_name, entry.dtypes or context.profile.formula_dtypes),)
    is_shorthand = bool(loops) and schema.kind == "functional"
    structured = entry.structured or is_shorthand
    return ir.Operator(
        schema=schema,
        namespace=namespace,
        origin=origin,
        variants=_shared_set(entry.variants) or _FUNCTION,
        kernels=_kernels(entry, schema, structured, context),
        tags=_shared_set((*entry.tags, *implied_tags(schema, namespace, context, known_tags))),
        autogen=() if schema.name.text in context.profile.ignored_autogen else entry.autogen,
        structured=structured,
        structured_delegate=entry.structured_delegate,
        structured_inherits=entry.structured_inherits or ("TensorIteratorBase" if is_shorthand else None),
        precomputed=entry.precomputed,
        ufunc_loops=loops,
        elementwise=entry.elementwise,
        doc=entry.doc,
        device_guard=entry.device_guard,
        device_check=entry.device_check,
        python_module=entry.python_module,
        category_override=entry.category_override,
        manual_kernel_registration=entry.manual_kernel_registration,
        manual_cpp_binding=entry.manual_cpp_binding,
        use_const_ref_for_mutable_tensors=entry.use_const_ref_for_mutable_tensors,
        cpp_no_default_args=_shared_set(entry.cpp_no_default_args),
    )


def implied_tags(schema: ir.Schema, namespace: str, context: Context, known: frozenset[str]) -> list[str]:
    tags = list(context.profile.implied_tags) if namespace == context.library_name else []
    return [tag for tag in tags + schema.variant_tags if tag in known]


def _kernels(entry: Entry, schema: ir.Schema, structured: bool, context: Context) -> tuple[ir.Kernel, ...]:
    kernels = []
    structured_keys = context.profile.structured_keys if structured else ()
    for keys, qualified in entry.dispatch or ():
        namespace, _, name = qualified.rpartition("::")
        for key in keys:
            kernels.append(ir.Kernel(key, name, namespace, key in structured_keys))
    if entry.ufunc_inner_loop or entry.elementwise is not None:
        kernels += ir.ufunc_kernels(schema.ufunc_name)
    elif entry.dispatch is None and not (structured or entry.structured_delegate):
        kernels.append(ir.Kernel(IMPLICIT, schema.cpp_name, is_implied=True))
    return tuple(kernels)
