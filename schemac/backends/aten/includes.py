"""The `#include` lines of generated sources."""

from collections.abc import Iterable

from schemac.context.aten import AtenContext


def include_lines(paths: Iterable[str], context: AtenContext) -> str:
    """Returns one `#include` line for each distinct path. A ROCm build gets HIP's headers in place of CUDA's."""
    renamed = context.profile.rocm_headers if context.options.rocm else {}
    return "\n".join([f"#include <{renamed.get(path, path)}>" for path in dict.fromkeys(paths)])


def operator_headers(output: str, roots: Iterable[str], context: AtenContext, **values: str) -> list[str]:
    """Returns the sorted paths of the per-operator headers of the kind `output`, for these root names."""
    before, after = context.path_of(output, name="\0", **values).split("\0")
    return [f"{before}{root}{after}" for root in sorted(set(roots))]


def key_headers(key: str, roots: Iterable[str], context: AtenContext) -> list[str]:
    """Returns the paths of the per-operator headers that declare the `at::<key>::` functions of these root names."""
    return operator_headers("key_function", roots, context, key=key, key_namespace=key.lower())
