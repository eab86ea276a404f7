"""The C++ that declares one operator, in each of the places where it appears."""

import json

from schemac import ir
from schemac.context import Context
from schemac.ir.operator import COMPOSITE_KEYS
from schemac.lowering.api import ApiFunction, api_functions
from schemac.lowering.conventions import Conventions, Signature
from schemac.lowering.conversions import call_arguments
from schemac.lowering.cpp_code import KEY_SET, joined
from schemac.lowering.cpp_literals import cpp_comment, cpp_string
from schemac.lowering.exports import export_rank, kernel_export
from schemac.lowering.header_names import PARTS, header_names
from schemac.lowering.keys import needs_kernel, registered_keys
from schemac.lowering.structured import impl_class, meta_class


class Declarations:
    """Lowers an operator once; each method spells one view of it."""

    def __init__(self, operator: ir.Operator, group: ir.Group | None, conventions: Conventions, context: Context):
        self.operator = operator
        self._group = group
        self.is_method = "method" in operator.variants
        self.registered_keys = registered_keys(operator, group)
        self.dispatcher = conventions.dispatcher.signature(operator)
        self.api = api_functions(operator, conventions)
        self._conventions = conventions
        self._context = context
        self._schema = str(operator.schema)
        self._comment = cpp_comment(f"{operator.namespace}::{self._schema}")
        self._struct = f"::{context.cpp_namespace}::_ops::{operator.name.identifier}"
        # PyTorch writes the public function by hand, on top of this one.
        self._prefix = "__dispatch_" if operator.manual_cpp_binding else ""
        self._calls = [call_arguments(each.signature, self.dispatcher) for each in self.api]

    def ops_struct(self) -> str:
        operator, signature = self.operator, self.dispatcher
        return (
            f"struct {self._context.profile.cpp_export} {operator.name.identifier} {{\n"
            f"  using schema = {signature.returns} ({signature.types});\n"
            "  using ptr_schema = schema*;\n"
            f'  static constexpr const char* name = "{operator.namespace}::{operator.name.name}";\n'
            f'  static constexpr const char* overload_name = "{operator.name.overload}";\n'
            f"  static constexpr const char* schema_str = {cpp_string(self._schema)};\n"
            f"  static {signature.returns} call({signature.definition}){self._dispatch('call', '')}\n"
            f"  static {signature.returns} redispatch({joined(KEY_SET, signature.definition)})"
            f"{self._dispatch('redispatch', 'dispatchKeySet')}\n"
            "};"
        )

    def _dispatch(self, method: str, first: str) -> str:
        if not self._context.profile.cpp_inline_calls:
            return ";"
        arguments = ", ".join(filter(None, [first, *(each.name for each in self.dispatcher.parameters)]))
        return f" {{\n    return schemac::handle<{self._struct}>().{method}({arguments});\n  }}"

    def functions(self) -> str:
        parts = [self._comment]
        for function, call in zip(self.api, self._calls, strict=True):
            if "function" in self.operator.variants:
                signature = function.signature
                head = f"inline {signature.returns} {self._declarator(function.name)}({signature.declaration})"
                parts.append(f"{head} {{\n  return {self._struct}::call({call});\n}}")
            if self.api[-1].is_symint:
                parts.append(self._symint_template(function, call))
        return "\n".join(parts) if len(parts) > 1 else ""

    def _declarator(self, name: str) -> str:
        """Parentheses keep a macro such as `CHECK(...)` from replacing a function of its name."""
        name = self._prefix + name
        return f"({name})" if name in header_names(*PARTS).function_macros else name

    def _symint_template(self, function: ApiFunction, call: str) -> str:
        """`symint::sum<T>(...)` picks a function by integer type, for code that is a template over it."""
        _, name, is_symint, signature = function
        integer = "c10::SymInt" if is_symint else "int64_t"
        return (
            "namespace symint {\n"
            f"template <typename T, typename = std::enable_if_t<std::is_same_v<T, {integer}>>>\n"
            f"{signature.returns} {self._declarator(name)}({signature.declaration}) {{\n"
            f"  return {self._struct}::call({call});\n}}\n"
            "} // namespace symint"
        )

    def redispatch_functions(self) -> str:
        parts = [self._comment]
        for (name, _, _, signature), call in zip(self.api, self._calls, strict=True):
            parts.append(
                f"inline {signature.returns} {self._declarator(name)}({joined(KEY_SET, signature.declaration)}) {{\n"
                f"  return {self._struct}::redispatch({joined('dispatchKeySet', call)});\n}}"
            )
        return "\n".join(parts)

    def methods(self) -> tuple[str, str]:
        """The declarations inside Tensor, and the definitions after it."""
        declarations, definitions = [], [self._comment]
        for function in self.api:
            name, signature = self._prefix + function.name, function.signature.without("self")
            declarations.append(f"{signature.returns} {name}({signature.declaration}) const;")
            definitions.append(
                f"inline {signature.returns} Tensor::{name}({signature.definition}) const {{\n"
                f"  return {self._struct}::call({call_arguments(signature, self.dispatcher)});\n}}"
            )
        return "\n".join(declarations), "\n".join(definitions)

    def key_functions(self, export: str) -> str:
        """The same under each key's namespace, such as `at::cpu`."""
        return "\n".join([_exported(export, each.name, each.signature) for each in self.api])

    def meta_class(self) -> str:
        return meta_class(self._group, self._conventions, self._context) if self._group else ""

    def kernels(self) -> list[tuple[list[str], str, str]]:
        """Each kernel's dispatch keys, namespace and declaration. One that serves several keys comes once."""
        context = self._context
        is_variant = self.operator.is_generated and not self.operator.is_backward
        if is_variant and not context.profile.cpp_declares_generated_kernels:
            return []
        enabled = [each for each in self.operator.kernels if each.key not in context.disabled_keys]
        enabled = [each for each in enabled if each.owner is None and not each.copies_functional]
        distinct: dict[tuple[str, str, bool], list[ir.Kernel]] = {}
        for kernel in enabled:
            distinct.setdefault((kernel.namespace, kernel.name, kernel.is_structured), []).append(kernel)
        declared = []
        for uses in distinct.values():
            kernel = min(uses, key=lambda use: export_rank(use, context.profile))
            declared.append(([use.key for use in uses], kernel.scope(context.cpp_namespace), self._kernel(kernel)))
        return declared

    def _kernel(self, kernel: ir.Kernel) -> str:
        if kernel.is_structured and self._group:
            return impl_class(self._group, kernel, self._conventions, self._context)
        signature = self._conventions.native(self.operator, kernel).signature(self.operator)
        return _exported(kernel_export(kernel, self._context.profile), kernel.name, signature)

    def registration(self) -> str:
        """A line for backends outside PyTorch's tree, whose generators read the JSON in its comment."""
        operator, signature = self.operator, self.dispatcher
        is_needed = needs_kernel(operator, self._context)
        has_default = operator.structured_delegate is not None or not operator.keys.isdisjoint(COMPOSITE_KEYS)
        schema = json.dumps(f"{operator.namespace}::{self._schema}")
        return (
            f"{signature.returns} {operator.schema.cpp_name}({signature.definition});"
            f' // {{"schema": {schema}, "dispatch": "{is_needed}", "default": "{has_default}"}}'
        )


def _exported(export: str, name: str, signature: Signature) -> str:
    return f"{export} {signature.returns} {name}({signature.declaration});"
