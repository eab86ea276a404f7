"""The `pyi` backend: type stubs for the Python functions and Tensor methods."""

from collections.abc import Iterator, Mapping

from schemac import ir
from schemac.backends.pyi.results import ResultClasses
from schemac.backends.pyi.signatures import Signatures, definition
from schemac.backends.pyi.types import PRELUDE
from schemac.context import Context
from schemac.output import File
from schemac.templates import indented

# A call takes the first overload that fits, so one may shadow another for some or all of its types.
_PRAGMA = '# mypy: disable-error-code="overload-cannot-match, overload-overlap"'


class Pyi:
    name = "pyi"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        signatures, results = Signatures(context.profile), ResultClasses(context)
        modules: dict[str, dict[str, str]] = {context.python_module(""): {}}
        methods: dict[str, str] = {}
        for function in library.python_functions:
            module = context.python_module(function.module)
            returns = [results.hint(overload, module) for overload in function.overloads]
            owner = methods if function.is_method else modules.setdefault(module, {})
            owner[function.name] = definition(signatures.of_function(function, returns))
        for module, classes in results.by_module.items():
            modules[module] = classes | modules.get(module, {})
        if methods:
            body = indented("\n".join(methods.values()), "    ")
            modules["torch._C._TensorMethods"] = {"TensorMethods": f"class TensorMethods:\n{body}"}
        for module, definitions in modules.items():
            yield File(_path(module, modules), _module_text(definitions, context))


def _path(module: str, modules: Mapping[str, object]) -> str:
    is_package = any(other.startswith(f"{module}.") for other in modules)
    return module.replace(".", "/") + ("/__init__.pyi" if is_package else ".pyi")


def _module_text(definitions: Mapping[str, str], context: Context) -> str:
    return "\n".join([f"# {context.banner}\n{_PRAGMA}\n", PRELUDE, "\n\n".join(definitions.values()), ""])


BACKEND = Pyi()
