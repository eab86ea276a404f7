"""Flags of the commands that stand in for another generator."""

import argparse
from typing import Any


def add_flag(group: argparse._ActionsContainer, name: str, text: str, short: str = "", **details: Any) -> None:
    """It is a switch unless it has a `metavar`. Build scripts spell it with `-` or with `_`."""
    details = details if "metavar" in details else {"action": "store_true", **details}
    action = group.add_argument(*filter(None, (short, name)), help=text, **details)
    if (other := "--" + name[2:].replace("-", "_")) != name:
        group.add_argument(other, help=argparse.SUPPRESS, dest=action.dest, **details)
