"""`schemac compile`, which generates code from an operator file."""

import argparse

from schemac.backends import DEFAULT_BACKENDS
from schemac.base.diagnostics import Diagnostic
from schemac.cli.flags import add_depfile
from schemac.cli.source_flags import add_plugins, add_source, options_of, source_of
from schemac.driver.compile import compile


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Generate code from an operator file. Nothing is written if the file has errors."
    add_source(parser)
    add_plugins(parser, ",".join(DEFAULT_BACKENDS))
    parser.add_argument("-o", "--out", required=True, metavar="DIR", help="the output folder")
    parser.add_argument(
        "--per-operator-headers",
        action=argparse.BooleanOptionalAction,
        help="one header for each operator (default: on for PyTorch, off for a library)",
    )
    parser.add_argument(
        "--no-symint", dest="symint", action="store_false", default=None, help="bind SymInt as plain integers"
    )
    parser.add_argument(
        "--stub-package", action="store_true", default=None, help="write stubs for an installed PyTorch, as torch-stubs"
    )
    add_depfile(parser)
    parser.set_defaults(run=_run)


def _run(flags: argparse.Namespace) -> tuple[Diagnostic, ...]:
    backends = flags.backends or DEFAULT_BACKENDS
    return compile(
        source_of(flags), backends, flags.out, passes=flags.passes, depfile=flags.depfile, **options_of(flags)
    ).diagnostics
