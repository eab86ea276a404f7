"""The registration of a user's library, whose wrappers keep any kernel safe."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.registration.extension.autograd import autograd_kernels
from schemac.backends.registration.extension.formula import formula_kernels
from schemac.backends.registration.extension.plain import backend_select, lazy_bit_kernels, plain_kernel
from schemac.backends.registration.extension.structured import meta_kernel, structured_kernel
from schemac.backends.registration.extension.variants import from_functional, from_mutating, meta_from_void
from schemac.backends.registration.extension.wrapper import Wrapper, Wrappers
from schemac.context import Context
from schemac.lowering.api import has_cpp_signature
from schemac.lowering.conventions import Conventions
from schemac.lowering.cpp_code import ops_struct
from schemac.lowering.cpp_literals import include
from schemac.lowering.formula import formula_files
from schemac.lowering.overload_order import in_overload_order
from schemac.output import File

_HEADERS = ("schemac/structured.h", "schemac/lazy_bits.h", "schemac/mixed_dtypes.h", "schemac/variants.h")
# PyTorch before 2.13 lacks these two, and for an operator outside ATen they add nothing to its schema.
_UNREGISTERED_TAGS = frozenset({"inplace", "out"})


def files(library: ir.Library, context: Context) -> Iterator[File]:
    conventions = Conventions(context.profile)
    headers = dict.fromkeys([context.path_of("natives"), context.path_of("operators"), *_HEADERS])
    definitions, registrations, schemas = [], [], {}
    for operator in sorted(library.operators, key=lambda each: not each.is_backward):  # others call their wrappers
        if not (has_cpp_signature(operator, conventions, context) and _can_be_registered(operator, context)):
            continue
        wrappers = list(_wrappers(Wrappers(operator, conventions, context), library))
        if operator.formula:
            headers[context.path_of("formula", name=operator.name.identifier)] = None
            yield from formula_files(operator, context)
        headers |= {each.header: None for each in wrappers if each.header}
        definitions += [_if_built(each, each.definition) for each in wrappers if each.definition]
        schemas[operator.name] = _def(operator)
        registrations += [_if_built(each, _impl(operator, each, context)) for each in wrappers]
    # PyTorch tries overloads in the order of their definition.
    registrations[:0] = [schemas[operator.name] for operator in in_overload_order(library) if operator.name in schemas]
    yield context.render(
        "registration",
        includes="\n".join(map(include, headers)),
        body="\n\n".join(definitions),
        registrations="\n".join(registrations),
    )
    yield from context.support_files("registration")


def _can_be_registered(operator: ir.Operator, context: Context) -> bool:
    """The dispatcher compares a schema with the one that it infers from C++, and infers another for these."""
    schema = operator.schema
    if generator := next((each for each in schema.arguments if each.type.text == "Generator"), None):
        message = "a kernel cannot take a `Generator` that is not optional"
        context.report(operator, "no-cpp-type", message, word=generator.name, hint="write `Generator?`")
    elif len(schema.returns) == 1 and schema.returns[0].type.text.startswith("("):
        message = "a kernel cannot return one tuple"
        context.report(operator, "no-cpp-type", message, hint="leave out one pair of parentheses")
    else:
        return True
    return False


def _wrappers(wrappers: Wrappers, library: ir.Library) -> Iterator[Wrapper]:
    operator, group = wrappers.operator, library.group_of(wrappers.operator)
    if operator.manual_kernel_registration:
        return
    is_functional = group is None or operator is group.functional
    for kernel in operator.kernels:
        if operator.is_generated and group and not operator.structured:
            yield (from_mutating if is_functional else from_functional)(wrappers, group, kernel.key)
        elif not kernel.is_structured:
            yield plain_kernel(wrappers, kernel)
    if group and is_functional and operator.is_generated and not group.is_structured:
        yield from filter(None, [meta_from_void(wrappers, group)])
    if group and group.is_structured:
        kernels = [kernel for kernel in group.lead.kernels if kernel.is_structured]
        yield from (structured_kernel(wrappers, group, kernel, library) for kernel in kernels)
        if "Meta" not in operator.keys:
            yield meta_kernel(wrappers, group) if is_functional else from_functional(wrappers, group, "Meta")
    if group and not is_functional and _needs_functionalizing(operator):
        yield from_functional(wrappers, group, "Functionalize")
    yield from filter(None, [backend_select(wrappers)])
    yield from lazy_bit_kernels(operator)
    own = list(formula_kernels(wrappers, group, library)) if group and group.functional.formula else []
    yield from (each for each in own if each.key not in operator.keys)
    yield from autograd_kernels(wrappers, has_derivative=bool(own))


def _needs_functionalizing(operator: ir.Operator) -> bool:
    """torch.compile rewrites by itself a mutation that is not returned, but not one that is."""
    is_returned = any(each.is_mutable for each in operator.schema.returns)
    return is_returned and not operator.is_implicit and "Functionalize" not in operator.keys


def _def(operator: ir.Operator) -> str:
    tags = ", ".join(f"at::Tag::{tag}" for tag in sorted(operator.tags - _UNREGISTERED_TAGS))
    return f"library->def({ops_struct(operator)}::schema_str{f', {{{tags}}}' * bool(tags)});"


def _impl(operator: ir.Operator, wrapper: Wrapper, context: Context) -> str:
    key = context.profile.runtime_keys.get(wrapper.key, wrapper.key)
    return f'library->impl("{operator.name.text}", torch::dispatch(c10::DispatchKey::{key}, {wrapper.target}));'


def _if_built(wrapper: Wrapper, text: str) -> str:
    return f"#ifdef SCHEMAC_WITH_CUDA\n{text}\n#endif" if wrapper.key.endswith("CUDA") else text
