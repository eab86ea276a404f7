"""One operator: its schema, and all that its YAML entry says of it."""

from typing import Literal

from attrs import field, frozen

from schemac.diagnostics import Origin
from schemac.ir.derived import derived
from schemac.ir.schema import Argument, OperatorName, Schema

# The dispatcher's alias keys, which stand for several backends at once.
IMPLICIT = "CompositeImplicitAutograd"
IMPLICIT_NESTED = "CompositeImplicitAutogradNestedTensor"
EXPLICIT = "CompositeExplicitAutograd"
EXPLICIT_NON_FUNCTIONAL = "CompositeExplicitAutogradNonFunctional"
COMPOSITE_KEYS = frozenset({IMPLICIT, EXPLICIT, EXPLICIT_NON_FUNCTIONAL})

Variant = Literal["function", "method"]
DeviceCheck = Literal["ExactSame", "NoCheck"]
Category = Literal["factory", "new", "like", "dummy"]


@frozen
class Kernel:
    """The C++ function or structured class that serves one dispatch key."""

    key: str
    name: str
    namespace: str = ""  # as written before the name; empty for the library's own
    is_structured: bool = False
    is_implied: bool = False  # not written under `dispatch`

    @property
    def takes_symint(self) -> bool:
        return "_symint" in self.name


@frozen
class UfuncLoop:
    """One line of `ufunc_inner_loop`. `dtypes` may name classes of dtypes, such as `Floating`."""

    key: str
    function: str
    dtypes: tuple[str, ...]


@frozen
class Precomputed:
    """One line of `precomputed`: values that `meta` hands to `impl`, in place of an argument or after all."""

    replaces: str | None
    values: tuple[Argument, ...]


@frozen(slots=False, kw_only=True, repr=False)
class Operator:
    schema: Schema
    namespace: str
    origin: Origin = field(default=Origin(), eq=False)
    variants: frozenset[Variant] = frozenset({"function"})
    kernels: tuple[Kernel, ...] = ()
    tags: frozenset[str] = frozenset()
    autogen: tuple[OperatorName, ...] = ()
    structured: bool = False
    structured_delegate: OperatorName | None = None
    structured_inherits: str | None = None
    precomputed: tuple[Precomputed, ...] = ()
    ufunc_loops: tuple[UfuncLoop, ...] = ()
    elementwise: str | None = None
    device_guard: bool = True
    device_check: DeviceCheck = "ExactSame"
    python_module: str | None = None
    category_override: Category | None = None
    manual_kernel_registration: bool = False
    manual_cpp_binding: bool = False
    use_const_ref_for_mutable_tensors: bool = False
    cpp_no_default_args: frozenset[str] = frozenset()

    # Set by passes.
    is_generated: bool = False
    tensor_options: tuple[Argument, ...] = ()  # dtype, layout, device and pin_memory, or nothing
    option_keywords: tuple[Argument, ...] = ()  # what Python takes in their place

    @derived
    def name(self) -> OperatorName:
        return self.schema.name

    @property
    def qualified_schema(self) -> str:
        return f"{self.namespace}::{self.schema.text}"

    @derived
    def keys(self) -> frozenset[str]:
        """The dispatch keys of `kernels`."""
        return frozenset([kernel.key for kernel in self.kernels])

    @property
    def in_structured_group(self) -> bool:
        return self.structured or self.structured_delegate is not None

    @derived
    def keywords(self) -> tuple[Argument, ...]:
        """The keyword-only inputs, less the tensor options."""
        keywords = self.schema.inputs[len(self.schema.positional) :]
        if self.tensor_options:
            return tuple(each for each in keywords if each not in self.tensor_options)
        return keywords

    @derived
    def call_shape(self) -> str:
        """The arguments that all variants of this operator share."""
        positional = [each.plain_text for each in self.schema.positional]
        return ", ".join([*positional, "*", *[each.plain_text for each in self.keywords]])

    @derived
    def result_shape(self) -> str:
        """What the functional variant of this operator returns."""
        return ", ".join([each.type.text for each in self.schema.returns + self.schema.unreturned_writes])

    def __repr__(self) -> str:
        return f"<Operator {self.qualified_schema}>"
