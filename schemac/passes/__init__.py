"""Passes, each from Library to Library. They decide; backends only spell what they decided."""

from typing import Protocol

from schemac.context import Context
from schemac.ir import Library
from schemac.passes.formulas import DifferentiateFormulas
from schemac.passes.overlays import ApplyOverlays
from schemac.passes.overloads import GroupOverloads
from schemac.passes.pairing import PairVariants
from schemac.passes.sorting import SortOverloads
from schemac.passes.tensor_options import SynthesizeTensorOptions
from schemac.passes.ufuncs import ResolveUfuncs
from schemac.passes.validation import Validate
from schemac.passes.variants import SynthesizeVariants
from schemac.passes.views import GroupViews


class Pass(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, library: Library, context: Context) -> Library: ...


CPP_PASSES: tuple[Pass, ...] = (
    SynthesizeTensorOptions(),
    Validate(),
    SynthesizeVariants(),
    DifferentiateFormulas(),
    ApplyOverlays(),
    PairVariants(),
    GroupViews(),
    ResolveUfuncs(),
)
BUILT_IN_PASSES: tuple[Pass, ...] = (*CPP_PASSES, GroupOverloads(), SortOverloads())
# What runs again when a user's pass changes the operators. A variant that it removed must stay removed.
REPEATED_PASSES = tuple(each for each in BUILT_IN_PASSES if not isinstance(each, SynthesizeVariants))
