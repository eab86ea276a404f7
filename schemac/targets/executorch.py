"""The target of ExecuTorch's kernel files. It has few passes, as its entries are independent and have no bindings."""

from schemac.context.executorch import ExecuTorchOptions
from schemac.loader.executorch import load_kernels
from schemac.passes.registrations import AssignRegistrations
from schemac.passes.registrations.executorch import executorch_registrations
from schemac.passes.tensor_options import SynthesizeTensorOptions
from schemac.passes.validation import Validate
from schemac.passes.validation.relations import check_unique_qualified_names
from schemac.profiles.executorch import ExecuTorchProfile
from schemac.targets import BACKENDS_FOLDER, Target

TARGET = Target(
    description="an ExecuTorch kernel file",
    options=ExecuTorchOptions,
    profile=ExecuTorchProfile,
    load=load_kernels,
    passes=(
        SynthesizeTensorOptions(has_python_keywords=False),
        Validate(library_rules=[check_unique_qualified_names]),
        AssignRegistrations(executorch_registrations),
    ),
    python_passes=(),
    lints=(),
    backends={"executorch": "executorch", "json": "json"},
    checking_backends=("executorch",),
    support=BACKENDS_FOLDER / "executorch/support",
)
