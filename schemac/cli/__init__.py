"""The `schemac` command. Exit status: 0 done, 1 bad input, 2 bad usage."""

import argparse
import sys
from collections.abc import Sequence

from schemac.cli import aten_command, compile_command, executorch_command
from schemac.diagnostics import CompileError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="schemac", description="A compiler for PyTorch operator schemas.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    compile_command.configure(commands.add_parser("compile", help="generate code from an operator file"))
    aten_command.configure(commands.add_parser("aten", help="stand in for `python -m torchgen.gen`"))
    peer = "python -m executorch.codegen.gen"
    executorch_command.configure(commands.add_parser("executorch", help=f"stand in for `{peer}`"))
    parsed = parser.parse_args(arguments)
    try:
        parsed.run(parsed)
    except CompileError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
