"""Passes, each from Library to Library. They decide, and backends only spell what they decided.

A target lists the passes that it runs, and sets those that have settings. Passes go on after a mistake, so that one run
reports all mistakes. Each must therefore cope with operators that validation has refused.
"""

from typing import Protocol

from schemac.context import Context
from schemac.ir import Library


class Pass(Protocol):
    """A step of the compiler that checks a library, or returns it with more decided."""

    @property
    def name(self) -> str: ...

    def run(self, library: Library, context: Context) -> Library: ...
