"""`schemac executorch`, which takes the flags of `python -m executorch.codegen.gen`."""

import argparse
from pathlib import Path

from schemac.base.diagnostics import Diagnostic
from schemac.base.options import OptionKeywords
from schemac.base.tree import installed_torch_yaml
from schemac.cli.flags import add_depfile, add_flag
from schemac.cli.stand_ins import lists_path, run_stand_in
from schemac.driver.reruns import Output, Product

_SUFFIXES = {"headers": ".h", "sources": ".cpp"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Generate ExecuTorch's kernel bindings. A flag may have `_` for each `-` in its name."
    _add_inputs(parser.add_argument_group("input"))
    add_flag(parser, "--install-dir", "default: %(default)s", short="-d", metavar="DIR", default="build/generated")
    parser.add_argument("--generate", nargs="*", choices=_SUFFIXES, default=list(_SUFFIXES), help="default: both")
    add_flag(parser, "--dry-run", "write only the list of --output-dependencies")
    add_flag(parser, "--output-dependencies", "write a CMake list of the outputs", short="-o", metavar="FILE")
    add_flag(parser, "--use-aten-lib", "use ATen's types, and its kernels for its operators")
    add_flag(parser, "--manual-registration", "register in register_all_kernels(), not as the program starts")
    add_flag(parser, "--add-exception-boundary", "turn a kernel's exception into a failure of its call")
    either = parser.add_argument_group("selective builds").add_mutually_exclusive_group()
    add_flag(either, "--op-registration-whitelist", "only these, as aten::add", metavar="NAME", nargs="*")
    add_flag(either, "--op-selection-yaml-path", "only what this file selects", metavar="YAML")
    unused = parser.add_argument_group("accepted, and without effect")
    add_flag(unused, "--source-path", "no templates are needed", short="-s", metavar="DIR")
    add_flag(unused, "--static-dispatch-backend", "calls are always static", metavar="KEY", nargs="*")
    add_flag(unused, "--rocm", "nothing here names a device")
    add_depfile(parser)
    parser.set_defaults(run=_run)


def _add_inputs(group: argparse._ArgumentGroup) -> None:
    add_flag(group, "--functions-yaml-path", "the operators and their kernels", metavar="YAML")
    add_flag(
        group, "--fallback-yaml-path", "for the operators that no earlier file has", metavar="YAML", action="append"
    )
    add_flag(group, "--custom-ops-yaml-path", "operators to register with PyTorch too", metavar="YAML")
    add_flag(group, "--aten-yaml-path", "native_functions.yaml; default: the installed PyTorch's", metavar="YAML")
    add_flag(group, "--tags-path", "tags.yaml, for tags that schemac does not know", metavar="YAML")
    add_flag(group, "--profile", "a file to lay over the built-in profile", metavar="TOML")


def _run(flags: argparse.Namespace) -> tuple[Diagnostic, ...]:
    source = _source(flags)
    return run_stand_in(flags, source, flags.generate, lambda: _produce(source, flags))


def _produce(source: Path, flags: argparse.Namespace) -> Product[None]:
    """Runs the compiler, and returns the files that --generate asks for, and the CMake list of them."""
    from schemac.cli.cmake_lists import cmake_list
    from schemac.driver.pipeline import generate

    compilation, folder = generate(source, ["executorch"], _options(flags)), Path(flags.install_dir)
    parts = [
        Output(part, folder, {path: text for path, text in compilation.files.items() if path.endswith(_SUFFIXES[part])})
        for part in flags.generate
    ]
    outputs = [] if flags.dry_run else list(parts)
    if path := lists_path(flags):
        listed = [name for part in parts for name in part.files if not name.endswith("Everything.cpp")]
        text = cmake_list(path.stem, flags.install_dir, listed, compilation.context)
        outputs.append(Output(path.name, path.parent, {path.name: text}))
    return Product(None, outputs, compilation.diagnostics, ())


def _source(flags: argparse.Namespace) -> Path:
    """Returns the file to compile: PyTorch's operator file with --use-aten-lib, and otherwise a kernel file."""
    if flags.use_aten_lib:
        return Path(flags.aten_yaml_path or installed_torch_yaml())
    if not (flags.functions_yaml_path or flags.custom_ops_yaml_path):
        flags.refuse("give --functions-yaml-path, --custom-ops-yaml-path or --use-aten-lib")
    return Path(flags.functions_yaml_path or flags.custom_ops_yaml_path)


def _options(flags: argparse.Namespace) -> OptionKeywords:
    """Translates ExecuTorch's flags into the options of a compile.

    An empty path counts as none, since build scripts pass one for a file that they do not have.
    """
    return OptionKeywords(
        aten=flags.aten_yaml_path or None,
        tags=flags.tags_path or None,
        custom_ops=flags.custom_ops_yaml_path or None,
        fallbacks=list(filter(None, flags.fallback_yaml_path or ())),
        profile=flags.profile,
        operators=flags.op_registration_whitelist,
        selection=flags.op_selection_yaml_path,
        aten_mode=flags.use_aten_lib,
        manual_registration=flags.manual_registration,
        exception_boundary=flags.add_exception_boundary,
    )
