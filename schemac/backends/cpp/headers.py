"""Which headers there are, and what each takes from an operator."""

from collections.abc import Callable, Iterator

from schemac import ir
from schemac.backends.cpp.declarations import Declarations
from schemac.backends.cpp.families import Blocks, HeaderFamily, Operators, arranged
from schemac.backends.cpp.order import Order
from schemac.context import Context
from schemac.lowering.cpp_literals import include
from schemac.lowering.exports import function_export
from schemac.lowering.includes import key_headers
from schemac.lowering.keys import api_keys, fallback_key, static_keys
from schemac.lowering.names import CPP_ALTERNATIVE_TOKENS
from schemac.output import File


class Headers:
    """Takes the operators one name at a time, so that what was lowered for a name can be let go."""

    def __init__(self, library: ir.Library, context: Context) -> None:
        self._library = library
        self._context = context
        self._order = Order(library)
        self._outputs = context.profile.outputs
        self._is_split = context.per_operator_headers
        self._keys = api_keys(context) if "key_entry" in self._outputs else []
        self._type_headers = (
            context.header_lines if library.headers and any(map(_has_users_types, library.operators)) else ""
        )
        self._families = [
            HeaderFamily(
                "redispatch",
                None,
                self._in_file_order(Declarations.redispatch_functions),
                context,
                self._needs_operators,
            ),
            self._family("functions", "function", self._in_file_order(Declarations.functions), self._needs_targets),
            *self._operator_families(),
            self._family("metas", "meta", self._meta_classes),
            self._family("natives", "native", self._kernels, self._needs_metas),
            *map(self._key_family, self._keys),
        ]
        self._method_declarations: Blocks = []
        self._method_definitions: Blocks = []
        self._method_roots: set[str] = set()
        self._registrations: dict[str, str] = {}

    def add(self, root: str, operators: Operators) -> Iterator[File]:
        for family in self._families:
            yield from family.add(root, operators)
        for method in [declared for declared in operators if declared.is_method]:
            rank, (declaration, definition) = self._order.in_file(method.operator), method.methods()
            self._method_declarations.append((rank, "", declaration))
            self._method_definitions.append((rank, "", definition))
            self._method_roots.add(root)
        if "registration_declarations" in self._outputs:
            self._registrations.update([(each.operator.name.text, each.registration()) for each in operators])

    def finish(self) -> Iterator[File]:
        render = self._context.render
        if "registration_declarations" in self._outputs:
            lines = (self._registrations.pop(each.name.text, "") for each in self._library.operators)
            yield render("registration_declarations", body="\n".join(lines))
        for family in self._families:
            yield family.finish()
        for key in self._keys:
            yield render("key_entry", key=key, includes=self._include("key_functions", key=key))
        if "tensor" in self._outputs:
            yield from self._tensor_headers()
        if "symbols" in self._outputs:
            yield render("symbols", **_symbols(self._library))
        if "tags" in self._outputs:
            yield render("tags", body=",\n".join(sorted(tag.name for tag in self._library.tags)))
            yield render("tags_entry", includes=self._include("tags"))

    def _family(
        self,
        whole: str,
        part: str,
        spell: Callable[[Operators], Blocks | None],
        needs: Callable[[str, Operators], str] = lambda root, operators: "",
        **values: str,
    ) -> HeaderFamily:
        return HeaderFamily(
            whole,
            part if self._is_split else None,
            spell,
            self._context,
            needs,
            type_headers=self._type_headers,
            **values,
        )

    def _operator_families(self) -> list[HeaderFamily]:
        """Tensor's own header takes in only the operators that are its methods."""
        if self._is_split or "tensor" not in self._outputs:
            return [self._family("operators", "operator", self._in_file_order(Declarations.ops_struct))]
        others = self._in_file_order(lambda each: "" if each.is_method else each.ops_struct())
        methods = self._in_file_order(lambda each: each.ops_struct() if each.is_method else "")
        return [
            HeaderFamily("operators", None, others, self._context, lambda *_: self._include("method_operators")),
            HeaderFamily("method_operators", None, methods, self._context),
        ]

    def _key_family(self, key: str) -> HeaderFamily:
        namespace = f"{self._context.cpp_namespace}::{key.lower()}"
        export = function_export(key, self._context.profile)

        def spell(operators: Operators) -> Blocks | None:
            served = [declared for declared in operators if key in declared.registered_keys]
            ranked = [(self._order.in_family(declared.operator), declared.key_functions(export)) for declared in served]
            return [(rank, "" if self._is_split else namespace, text) for rank, text in ranked] or None

        return self._family("key_functions", "key_function", spell, key=key, key_namespace=key.lower())

    def _tensor_headers(self) -> Iterator[File]:
        if self._is_split:
            includes = [self._include("operator", name=root) for root in self._method_roots]
            yield self._context.render("method_operators", includes="\n".join(sorted(includes)), body="")
        declarations = "\n".join([text for _, _, text in sorted(self._method_declarations)])
        definitions = arranged(self._method_definitions)
        self._method_declarations, self._method_definitions = [], []
        yield self._context.render("tensor", declarations=declarations, definitions=definitions)

    def _in_file_order(self, spell: Callable[[Declarations], str]) -> Callable[[Operators], Blocks]:
        in_file = self._order.in_file
        return lambda operators: [(in_file(declared.operator), "", spell(declared)) for declared in operators]

    def _meta_classes(self, operators: Operators) -> Blocks | None:
        structured = [declared for declared in operators if declared.operator.structured]
        return [
            (self._order.in_family(declared.operator), "", declared.meta_class()) for declared in structured
        ] or None

    def _kernels(self, operators: Operators) -> Blocks:
        return [
            (min([self._order.of_kernel(declared.operator, key) for key in keys]), namespace, text)
            for declared in operators
            for keys, namespace, text in declared.kernels()
        ]

    def _needs_operators(self, root: str, _: Operators) -> str:
        return self._include("operator", name=root) if root else self._include("operators")

    def _needs_targets(self, root: str, operators: Operators) -> str:
        """With static dispatch, also the functions that a call ends in."""
        line = self._needs_operators(root, operators)
        if not self._keys or not self._context.options.static_dispatch:
            return line
        keys = dict.fromkeys(key for each in operators for key in _static_targets(each, self._context))
        return "\n".join([*(include(*key_headers(key, [root], self._context)) for key in keys), line])

    def _needs_metas(self, root: str, operators: Operators) -> str:
        if not root:
            return self._include("metas")
        return self._include("meta", name=root) if any(each.operator.structured for each in operators) else ""

    def _include(self, output: str, **values: str) -> str:
        return include(self._context.path_of(output, **values))


def _static_targets(operator: Declarations, context: Context) -> list[str]:
    keys = static_keys(operator.registered_keys, context)
    fallback = fallback_key(operator.registered_keys)
    return [*keys, fallback] if fallback and len(keys) < len(context.options.static_dispatch) else keys


def _has_users_types(operator: ir.Operator) -> bool:
    """Only then do the headers include the user's, which slow down all that includes them."""
    has_class = "." in operator.result_shape or any("." in each.type.text for each in operator.schema.arguments)
    return has_class or operator.structured_inherits not in (None, "TensorIteratorBase")


def _symbols(library: ir.Library) -> dict[str, str]:
    names = {name for each in library.operators for name in (each.name.name, each.name.root)}
    arguments = {argument.name for each in library.operators for argument in each.schema.arguments}
    return {
        "operators": " \\\n".join([f"_({library.name}, {name})" for name in sorted(names - CPP_ALTERNATIVE_TOKENS)]),
        "arguments": " \\\n".join([f"_(attr, {name})" for name in sorted(arguments)]),
    }
