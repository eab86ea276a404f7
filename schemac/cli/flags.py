"""Flags of the commands that write files."""

import argparse
from pathlib import Path
from typing import Any


def add_flag(group: argparse._ActionsContainer, name: str, text: str, short: str = "", **details: Any) -> None:
    """Adds a flag, and a hidden spelling of it with `_` for each `-`, since build scripts use both.

    The flag is a switch unless `details` has a `metavar`.
    """
    details = details if "metavar" in details else {"action": "store_true", **details}
    action = group.add_argument(*filter(None, (short, name)), help=text, **details)
    if (other := "--" + name[2:].replace("-", "_")) != name:
        group.add_argument(other, help=argparse.SUPPRESS, dest=action.dest, **details)


def add_depfile(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--depfile", type=Path, metavar="FILE", help="write the inputs here, as a rule for make or ninja"
    )
