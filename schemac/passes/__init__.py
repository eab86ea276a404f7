"""The compiler's passes, each a function from Library to Library. Passes decide, and backends only spell the result.

A target lists the passes that it runs, and gives them their settings. Passes go on after a mistake, so that one run
reports all mistakes. Each must therefore cope with operators that validation has refused.
"""

from typing import Protocol

from schemac.context import Context
from schemac.ir import Library


class Pass(Protocol):
    """A step of the compiler that checks a library, or returns a copy of it with more fields filled in."""

    @property
    def name(self) -> str: ...

    def run(self, library: Library, context: Context) -> Library: ...
