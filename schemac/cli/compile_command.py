"""`schemac compile`"""

import argparse
import sys

from attrs import fields_dict

from schemac.backends import DEFAULT_BACKENDS, Backend, backend_named
from schemac.compiler import compile
from schemac.options import Options, as_words
from schemac.tree import installed_torch_yaml


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Generate code from an operator file. Nothing is written if the file has errors."
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("yaml", nargs="?", metavar="YAML", help="a library, or PyTorch's native_functions.yaml")
    source.add_argument("--torch", action="store_true", help="use the installed PyTorch's file")
    default = ",".join(DEFAULT_BACKENDS)
    parser.add_argument(
        "-b", "--backends", type=_backends, action="extend", metavar="NAMES", help=f"default: {default}"
    )
    parser.add_argument("-o", "--out", required=True, metavar="DIR", help="the output folder")
    parser.add_argument("--library", metavar="NAME", help="the name of a bare list of operators")
    parser.add_argument("--profile", metavar="TOML", help="a file to lay over the built-in profile")
    parser.add_argument(
        "--per-operator-headers",
        action=argparse.BooleanOptionalAction,
        help="one header for each operator (default: on for PyTorch, off for a library)",
    )
    parser.add_argument("--no-symint", dest="symint", action="store_false", help="bind SymInt as plain integers")
    parser.add_argument(
        "--stub-package", action="store_true", help="write stubs for an installed PyTorch, as torch-stubs"
    )
    tree = parser.add_argument_group("PyTorch's tree", "These are found from the place of YAML unless given.")
    tree.add_argument("--tags", metavar="YAML", help="tags.yaml")
    tree.add_argument("--deprecated", metavar="YAML", help="deprecated.yaml")
    tree.add_argument("--templates", metavar="DIR", help="ATen's templates")
    tree.add_argument("--autograd-templates", metavar="DIR", help="the templates for Python bindings")
    tree.add_argument("--release", metavar="X.Y", help="the release of PyTorch")
    tree.add_argument("--devices", default=(), metavar="NAMES", help="also write C++ for mps, xpu or mtia")
    parser.set_defaults(run=_run)


def _backends(text: str) -> list[Backend]:
    try:
        return [backend_named(name) for name in as_words(text)]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _run(arguments: argparse.Namespace) -> None:
    source = installed_torch_yaml() if arguments.torch else arguments.yaml
    options = {name: value for name, value in vars(arguments).items() if name in fields_dict(Options)}
    result = compile(source, arguments.backends or DEFAULT_BACKENDS, arguments.out, **options)
    for warning in result.diagnostics:
        print(warning, file=sys.stderr)
