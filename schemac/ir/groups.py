"""Operators that belong together."""

from attrs import frozen

from schemac.ir.operator import Operator
from schemac.ir.schema import Argument


@frozen
class Group:
    """The variants of one computation. In PyTorch's tree, each group has `out`."""

    functional: Operator
    out: Operator | None = None
    inplace: Operator | None = None
    mutable: Operator | None = None

    @property
    def operators(self) -> tuple[Operator, ...]:
        return tuple(filter(None, (self.functional, self.out, self.inplace, self.mutable)))

    @property
    def lead(self) -> Operator:
        """The variant that holds a structured group's kernels."""
        return self.functional if self.functional.structured or self.out is None else self.out

    @property
    def handwritten_mutator(self) -> Operator:
        """The in-place or mutable variant from which a generated functional variant is made."""
        return next(variant for variant in (self.inplace, self.mutable) if variant and not variant.is_generated)

    @property
    def is_structured(self) -> bool:
        return self.lead.structured

    @property
    def has_generated_meta(self) -> bool:
        """Whether this is a ufunc whose loops stand on its functional entry, so that the user writes no `meta`."""
        return self.functional.structured


@frozen
class ViewGroup:
    """A view operator, with the variants that copy and that work in place."""

    view: Operator
    copy: Operator | None = None
    inplace: Operator | None = None


@frozen
class DtypeLoops:
    """What computes one dtype of a ufunc. A CUDA functor that is not named is generated around `cuda`."""

    dtype: str
    scalar: str | None
    vector: str | None
    cuda: str | None
    cuda_functors: tuple[tuple[str, str], ...]  # (loop key, the user's class)


@frozen
class Ufunc:
    name: str
    group: Group
    loops: tuple[DtypeLoops, ...]

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.group.functional.schema.inputs

    @property
    def tensors(self) -> tuple[Argument, ...]:
        return tuple(each for each in self.arguments if each.leaf == "Tensor")

    @property
    def takes_cpu_scalars(self) -> bool:
        """Whether one tensor may be a 0-d CPU tensor when the others are on a GPU."""
        if self.group.functional.formula:
            return True
        functor_counts = [len(each.cuda_functors) for each in self.loops if not each.cuda]
        return len(self.tensors) == 2 and all(count in (0, 3) for count in functor_counts)
