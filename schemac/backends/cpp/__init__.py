"""The `cpp` backend: headers that declare the operators and their kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.cpp.declarations import Declarations
from schemac.backends.cpp.headers import Headers, Operators, include
from schemac.context import Context
from schemac.lowering.conventions import Conventions
from schemac.lowering.names import CPP_ALTERNATIVE_TOKENS
from schemac.lowering.tables import UnsupportedType
from schemac.output import File


class Cpp:
    name = "cpp"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        conventions = Conventions(context.profile)
        operators = list(_lower(library, conventions, context))
        _check_overloads(operators, context)
        if context.has_errors:
            return
        headers = Headers(operators, context.disabled_keys, conventions, context)
        for family in (headers.functions, headers.operators, headers.metas, headers.natives, headers.key_functions):
            yield from family()
        for output, holes in _SINGLE_HEADERS.items():
            if output in context.profile.outputs:
                yield context.render(output, **holes(operators, library, context))
        yield from context.support_files("operator")


def _lower(library: ir.Library, conventions: Conventions, context: Context) -> Iterator[Declarations]:
    for operator in library.operators:
        if operator.schema.is_vararg or operator.schema.is_varret:
            context.report(operator, "no-cpp-type", "C++ has no typed signature for `...`")
            continue
        try:
            conventions.structured.parameters(value for line in operator.precomputed for value in line.values)
            yield Declarations(operator, library.group_of(operator), conventions, context)
        except UnsupportedType as error:
            hint = "a profile can give it a row under `cpp_types` or `cpp_return_types`"
            context.report(operator, "no-cpp-type", f"no C++ type is known for `{error.type}`", hint=hint)


def _check_overloads(operators: Operators, context: Context) -> None:
    """`int` and `SymInt`, or `int[]` and `int[2]`, differ in a schema but not in C++."""
    seen: dict[tuple[str, str], ir.Operator] = {}
    for each in operators:
        for function in each.api:
            first = seen.setdefault((function.name, function.signature.types), each.operator)
            if first is not each.operator:
                both = f"{function.name}({function.signature.types})"
                message = f"`{each.operator.name}` and `{first.name}` are both `{both}`"
                context.report(each.operator, "cpp-overload-clash", f"in C++, {message}", related=first)
                break


def _redispatch(operators: Operators, library: ir.Library, context: Context) -> dict[str, str]:
    body = "\n\n".join([each.redispatch_functions() for each in operators])
    return {"body": body, "includes": include(context.path_of("operators"))}


def _tensor(operators: Operators, library: ir.Library, context: Context) -> dict[str, str]:
    methods = [each.methods() for each in operators if "method" in each.operator.variants]
    return {
        "declarations": "\n".join([declarations for declarations, _ in methods]),
        "definitions": "\n\n".join([definitions for _, definitions in methods]),
    }


def _registration_declarations(operators: Operators, library: ir.Library, context: Context) -> dict[str, str]:
    return {"body": "\n".join([each.registration(context.disabled_keys) for each in operators])}


def _symbols(operators: Operators, library: ir.Library, context: Context) -> dict[str, str]:
    names = {name for each in library.operators for name in (each.name.name, each.name.root)}
    arguments = {argument.name for each in library.operators for argument in each.schema.arguments}
    return {
        "operators": " \\\n".join([f"_({library.name}, {name})" for name in sorted(names - CPP_ALTERNATIVE_TOKENS)]),
        "arguments": " \\\n".join([f"_(attr, {name})" for name in sorted(arguments)]),
    }


def _tags(operators: Operators, library: ir.Library, context: Context) -> dict[str, str]:
    return {"body": ",\n".join(sorted(tag.name for tag in library.tags))}


def _tags_entry(operators: Operators, library: ir.Library, context: Context) -> dict[str, str]:
    return {"includes": include(context.path_of("tags"))}


_SINGLE_HEADERS = {
    "redispatch": _redispatch,
    "tensor": _tensor,
    "registration_declarations": _registration_declarations,
    "symbols": _symbols,
    "tags": _tags,
    "tags_entry": _tags_entry,
}
BACKEND = Cpp()
