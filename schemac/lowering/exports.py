"""Export macros, which tell Windows the library that a function is in."""

from schemac import ir
from schemac.profiles import Profile


def function_export(key: str, profile: Profile) -> str:
    by_key = profile.cpp_key_exports if profile.cpp_exports_functions_by_key else {}
    return by_key.get(key, profile.cpp_export)


def kernel_export(kernel: ir.Kernel, profile: Profile) -> str:
    if kernel.name in profile.cpp_common_kernels:
        return profile.cpp_export
    if kernel.is_structured:
        return profile.cpp_key_exports.get(kernel.key, profile.cpp_export)
    return function_export(kernel.key, profile)


def export_rank(kernel: ir.Kernel, profile: Profile) -> tuple[bool, str]:
    """A kernel of several keys is declared for the lowest: the library that all others link to comes first."""
    export = kernel_export(kernel, profile)
    return export != profile.cpp_export, export
