"""The `#include` lines of generated sources."""

from collections.abc import Iterable

from schemac.context.aten import AtenContext


def include_lines(paths: Iterable[str], context: AtenContext) -> str:
    """Each once, and as ROCm spells it if the build is for that."""
    renamed = context.profile.rocm_headers if context.options.rocm else {}
    return "\n".join([f"#include <{renamed.get(path, path)}>" for path in dict.fromkeys(paths)])


def operator_headers(output: str, roots: Iterable[str], context: AtenContext, **values: str) -> list[str]:
    """The small headers of one kind for these names."""
    before, after = context.path_of(output, name="\0", **values).split("\0")
    return [f"{before}{root}{after}" for root in sorted(set(roots))]


def key_headers(key: str, roots: Iterable[str], context: AtenContext) -> list[str]:
    """The small headers that declare `at::<key>::` functions of these names."""
    return operator_headers("key_function", roots, context, key=key, key_namespace=key.lower())
