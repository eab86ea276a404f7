"""Pieces of C++ that several backends spell alike."""

from collections.abc import Iterable, Sequence

from schemac import ir
from schemac.base.templates import indented
from schemac.lowering.cpp_literals import cpp_string
from schemac.lowering.names import cpp_parameter

KEY_SET = "c10::DispatchKeySet dispatchKeySet"


def include(path: str) -> str:
    return f"#include <{path}>"


def cpp_comment(text: str) -> str:
    """One line, whatever `text` holds."""
    return f"// {text if text.isprintable() else cpp_string(text)}"


def quoted_includes(paths: Iterable[str]) -> str:
    return "\n".join([f'#include "{path}"' for path in paths])


def function(head: str, lines: Sequence[str]) -> str:
    body = indented("\n".join(lines))
    return f"{head} {{\n{body}\n}}"


def in_namespace(name: str, text: str) -> str:
    return f"namespace {name} {{\n\n{text}\n\n}} // namespace {name}"


def in_namespaces(blocks: Iterable[tuple[str, str]]) -> str:
    """From (namespace, text), with each distinct text once."""
    by_namespace: dict[str, list[str]] = {}
    for name, text in dict.fromkeys(blocks):
        by_namespace.setdefault(name, []).append(text)
    return "\n\n".join([in_namespace(name, "\n".join(texts)) for name, texts in by_namespace.items()])


def joined(first: str, rest: str) -> str:
    return f"{first}, {rest}" if rest else first


def returning(values: Sequence[str]) -> list[str]:
    """The return statement, if there is a value for it."""
    if len(values) < 2:
        return [f"return {value};" for value in values]
    return [f"return {{{', '.join(values)}}};"]


def parts_of(variable: str, count: int) -> list[str]:
    """The values of a C++ result that holds `count` returns."""
    return [variable] if count == 1 else [f"std::get<{index}>({variable})" for index in range(count)]


def ops_struct(operator: ir.Operator) -> str:
    return f"_ops::{operator.name.identifier}"


def names_of(arguments: Iterable[ir.Argument]) -> list[str]:
    return [cpp_parameter(each.name) for each in arguments]


def tensor_names(arguments: Iterable[ir.Argument]) -> list[str]:
    """Of the tensors, and of the lists and optionals of them."""
    return [cpp_parameter(each.name) for each in arguments if each.leaf == "Tensor"]
