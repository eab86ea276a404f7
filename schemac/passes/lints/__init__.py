"""Warnings for what is allowed, but likely a mistake. Only `check` runs this pass."""

from schemac import ir
from schemac.context import Context
from schemac.passes.lints.near_variants import check_near_variants
from schemac.passes.lints.unreachable import check_reachable


class Lint:
    name = "lints"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        if context.is_outside:  # nearly all is PyTorch's, and not for this user to mend
            return library
        if "pairing" not in context.profile.skipped_passes:
            check_near_variants(library, context)
        for function in library.python_functions:
            check_reachable(function, context)
        return library
