"""The options and the context of an ExecuTorch kernel file."""

from collections.abc import Sequence

from attrs import frozen

from schemac.base.options import StrPath
from schemac.context import Context, Options
from schemac.profiles.executorch import ExecuTorchProfile


@frozen(kw_only=True)
class ExecuTorchOptions(Options):
    """The options for an ExecuTorch kernel file."""

    aten: StrPath | None = None  # native_functions.yaml
    fallbacks: Sequence[StrPath] = ()  # kernel files for the operators that the source lacks
    custom_ops: StrPath | None = None  # a kernel file whose operators are registered with PyTorch too
    operators: Sequence[str] | None = None  # the only operators to register
    selection: StrPath | None = None  # the same, as selected_operators.yaml
    aten_mode: bool = False  # use ATen's types, and bind ATen's operators in place of the source's
    manual_registration: bool = False  # register in a function that the user calls, not as the program starts
    exception_boundary: bool = False  # turn a kernel's exception into a failure of its call


@frozen(slots=False, repr=False, eq=False, kw_only=True)
class ExecuTorchContext(Context):
    """The context of a compile of an ExecuTorch kernel file."""

    profile: ExecuTorchProfile
    options: ExecuTorchOptions
