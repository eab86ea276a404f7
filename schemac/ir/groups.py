"""Groups of related operators: the variants of a computation or of a view, and ufuncs."""

from attrs import frozen

from schemac.ir.operator import Operator
from schemac.ir.schema import Argument


@frozen
class Group:
    """The functional, out, in-place and mutable variants of one computation. In PyTorch's tree, `out` is always set."""

    functional: Operator
    out: Operator | None = None
    inplace: Operator | None = None
    mutable: Operator | None = None

    @property
    def operators(self) -> tuple[Operator, ...]:
        return tuple(filter(None, (self.functional, self.out, self.inplace, self.mutable)))

    @property
    def lead(self) -> Operator:
        """Returns the variant that holds a structured group's kernels, which is usually the out variant."""
        return self.functional if self.functional.structured or self.out is None else self.out

    @property
    def handwritten_mutator(self) -> Operator:
        """Returns the in-place or mutable variant from which a generated functional variant is made."""
        return next(variant for variant in (self.inplace, self.mutable) if variant and not variant.is_generated)

    @property
    def is_structured(self) -> bool:
        return self.lead.structured

    @property
    def has_generated_meta(self) -> bool:
        """Whether schemac writes the `meta` function, as it does for a ufunc declared on its functional entry."""
        return self.functional.structured


@frozen
class ViewGroup:
    """A view operator, with its copying variant and its in-place variant."""

    view: Operator
    copy: Operator | None = None
    inplace: Operator | None = None


@frozen
class DtypeLoops:
    """The C++ functions that compute a ufunc for one dtype.

    `scalar` and `vector` serve the CPU loop. On CUDA, each functor that `cuda_functors` does not name is generated
    around the function `cuda`.
    """

    dtype: str
    scalar: str | None
    vector: str | None
    cuda: str | None
    cuda_functors: tuple[tuple[str, str], ...]  # (loop key, the user's class)


@frozen
class Ufunc:
    """An elementwise operator whose CPU and CUDA kernels are generated around a function of single elements."""

    name: str
    group: Group
    loops: tuple[DtypeLoops, ...]

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.group.functional.schema.inputs

    @property
    def tensors(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.leaf == "Tensor")

    @property
    def takes_cpu_scalars(self) -> bool:
        """Whether one tensor argument may be a 0-d CPU tensor when the others are on a GPU."""
        functor_counts = [len(loop.cuda_functors) for loop in self.loops if not loop.cuda]
        # Either all functors are generated, or the user names all three, including the two that hold a CPU scalar.
        return len(self.tensors) == 2 and all(count in (0, 3) for count in functor_counts)
