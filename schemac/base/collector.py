"""Pauses Python's garbage collector during a compile.

A compile makes many objects and no cyclic garbage, so collecting would cost a sixth of its time and gain nothing.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turns the garbage collector off for a block or a decorated function, and then restores its state."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
