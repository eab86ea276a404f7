"""Small pieces of C++ text that several backends use."""

from collections.abc import Iterable, Sequence

from schemac import ir
from schemac.base.templates import indented
from schemac.lowering.cpp_literals import cpp_string
from schemac.lowering.names import cpp_parameter

KEY_SET = "c10::DispatchKeySet dispatchKeySet"


def include(path: str) -> str:
    return f"#include <{path}>"


def cpp_comment(text: str) -> str:
    """Returns `text` as a one-line comment, escaped if it has line breaks or other unprintable characters."""
    return f"// {text if text.isprintable() else cpp_string(text)}"


def quoted_includes(paths: Iterable[str]) -> str:
    return "\n".join([f'#include "{path}"' for path in paths])


def function(head: str, lines: Sequence[str]) -> str:
    """Returns `head` followed by the indented lines in braces. It serves for any block, such as an `if` or a struct."""
    body = indented("\n".join(lines))
    return f"{head} {{\n{body}\n}}"


def in_namespace(name: str, text: str) -> str:
    return f"namespace {name} {{\n\n{text}\n\n}} // namespace {name}"


def in_namespaces(blocks: Iterable[tuple[str, str]]) -> str:
    """Returns the texts of (namespace, text) pairs grouped into namespace blocks, without repeated pairs."""
    by_namespace: dict[str, list[str]] = {}
    for name, text in dict.fromkeys(blocks):
        by_namespace.setdefault(name, []).append(text)
    return "\n\n".join([in_namespace(name, "\n".join(texts)) for name, texts in by_namespace.items()])


def joined(first: str, rest: str) -> str:
    """Returns a comma-separated list of `first` and `rest`, which may be empty."""
    return f"{first}, {rest}" if rest else first


def returning(values: Sequence[str]) -> list[str]:
    """Returns the statement that returns these values, as a list that is empty if there are none."""
    if len(values) < 2:
        return [f"return {value};" for value in values]
    return [f"return {{{', '.join(values)}}};"]


def parts_of(variable: str, count: int) -> list[str]:
    """Returns an expression for each of the `count` returns in a C++ variable, which is a tuple if it has several."""
    return [variable] if count == 1 else [f"std::get<{index}>({variable})" for index in range(count)]


def ops_struct(operator: ir.Operator) -> str:
    """Returns the name of the struct whose `call` and `redispatch` send the operator through the dispatcher."""
    return f"_ops::{operator.name.identifier}"


def names_of(arguments: Iterable[ir.Argument]) -> list[str]:
    """Returns the C++ parameter names of the arguments."""
    return [cpp_parameter(argument.name) for argument in arguments]


def tensor_names(arguments: Iterable[ir.Argument]) -> list[str]:
    """Returns the C++ names of the arguments that are tensors, or lists or optionals of tensors."""
    return [cpp_parameter(argument.name) for argument in arguments if argument.leaf == "Tensor"]
