"""Warnings for what is allowed, but likely a mistake. Only `check` runs this pass."""

from schemac import ir
from schemac.context import Context
from schemac.passes.lints.near_variants import check_near_variants
from schemac.passes.lints.unreachable import check_reachable


class Lint:
    """Reports the warnings of this package's modules, and returns the library unchanged."""

    name = "lints"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        check_near_variants(library, context)
        for function in library.python_functions:
            check_reachable(function, context)
        return library
