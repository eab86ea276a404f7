"""The families of headers that come either one to an operator or aggregated."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from schemac.backends.cpp.declarations import Declarations
from schemac.context import Context
from schemac.lowering.conventions import Conventions
from schemac.lowering.structured import meta_class
from schemac.output import File

Operators = Sequence[Declarations]
Holes = dict[str, str]


def include(path: str) -> str:
    return f"#include <{path}>"


def _blocks(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _namespace(name: str, lines: Iterable[str]) -> str:
    body = "\n".join(dict.fromkeys(lines))
    return f"namespace {name} {{\n\n{body}\n\n}} // namespace {name}"


class Headers:
    def __init__(self, operators: Operators, disabled_keys: frozenset[str], conventions: Conventions, context: Context):
        self._operators = operators
        self._disabled_keys = disabled_keys
        self._conventions = conventions
        self._context = context
        chosen = context.options.per_operator_headers
        self._is_split = context.profile.per_operator_headers if chosen is None else chosen

    def _family(
        self,
        part: str,
        whole: str,
        operators: Operators,
        body: Callable[[Operators], str],
        needs: Callable[[str, Operators], str] = lambda name, operators: "",
        **values: str,
    ) -> Iterator[File]:
        """A `part` for each name and a `whole` that includes them, or a `whole` that holds all."""
        render = self._context.render
        if not self._is_split:
            yield render(whole, includes=needs("", operators), body=body(operators), **values)
            return
        includes = []
        for name, members in sorted(_by_root(operators).items()):
            file = render(part, name=name, includes=needs(name, members), body=body(members), **values)
            includes.append(include(file.path))
            yield file
        yield render(whole, includes="\n".join(includes), body="", **values)

    def _include(self, part: str, whole: str, name: str) -> str:
        return include(self._context.path_of(part, name=name) if name else self._context.path_of(whole))

    def functions(self) -> Iterator[File]:
        def body(operators: Operators) -> str:
            return _blocks([each.functions() for each in operators])

        def needs(name: str, _: Operators) -> str:
            return self._include("operator", "operators", name)

        return self._family("function", "functions", self._operators, body, needs)

    def operators(self) -> Iterator[File]:
        def body(operators: Operators) -> str:
            return _blocks([each.ops_struct() for each in operators])

        context = self._context
        if "method_operators" not in context.profile.outputs:
            yield from self._family("operator", "operators", self._operators, body)
            return
        # Tensor's own header includes only the operators that are its methods.
        methods = [each for each in self._operators if "method" in each.operator.variants]
        if self._is_split:
            yield from self._family("operator", "operators", self._operators, body)
            includes = [self._include("operator", "", name) for name in sorted(_by_root(methods))]
            yield context.render("method_operators", includes="\n".join(includes), body="")
        else:
            others = [each for each in self._operators if "method" not in each.operator.variants]
            yield context.render("operators", includes=include(context.path_of("method_operators")), body=body(others))
            yield context.render("method_operators", includes="", body=body(methods))

    def metas(self) -> Iterator[File]:
        def body(leads: Operators) -> str:
            return _blocks(meta_class(each.group, self._conventions, self._context) for each in leads if each.group)

        return self._family("meta", "metas", [each for each in self._operators if each.operator.structured], body)

    def natives(self) -> Iterator[File]:
        def needs(name: str, operators: Operators) -> str:
            has_meta = not name or any(each.operator.structured for each in operators)
            return self._include("meta", "metas", name) if has_meta else ""

        return self._family("native", "natives", self._operators, self._kernels, needs)

    def _kernels(self, operators: Operators) -> str:
        by_namespace: dict[str, list[str]] = {}
        for each in operators:
            # Keys often share a kernel, which is declared once.
            enabled = [kernel for kernel in each.operator.kernels if kernel.key not in self._disabled_keys]
            for kernel in {(k.namespace, k.name, k.is_structured): k for k in reversed(enabled)}.values():
                by_namespace.setdefault(kernel.namespace or self._context.cpp_namespace, []).append(each.kernel(kernel))
        return _blocks([_namespace(f"{name}::native", lines) for name, lines in by_namespace.items()])

    def key_functions(self) -> Iterator[File]:
        keys = [key for key in self._context.profile.api_keys if key not in self._disabled_keys]
        served: dict[str, list[Declarations]] = {key: [] for key in keys}
        for each in self._operators:
            for key in each.registered_keys.intersection(keys):
                served[key].append(each)
        for key, operators in served.items():
            yield from self._key_family(key, operators)

    def _key_family(self, key: str, operators: Operators) -> Iterator[File]:
        def body(members: Operators) -> str:
            lines = [each.key_functions for each in members]
            if self._is_split:
                return "\n".join(lines)
            return _namespace(f"{self._context.cpp_namespace}::{key.lower()}", lines)

        yield from self._family("key_function", "key_functions", operators, body, key=key, key_namespace=key.lower())
        definitions = include(self._context.path_of("key_functions", key=key))
        yield self._context.render("key_entry", key=key, includes=definitions)


def _by_root(operators: Operators) -> dict[str, list[Declarations]]:
    by_root: dict[str, list[Declarations]] = {}
    for each in operators:
        by_root.setdefault(each.operator.name.root, []).append(each)
    return by_root
