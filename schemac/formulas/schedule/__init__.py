"""Decides how kernels compute a formula: which loops run over a row, what each computes, and what is kept between.

A kernel takes a few rows at a time, and runs its loops on them in order. Loops pass values on through buffers. A slice
or a `cat` is only a view of a buffer, which the runtime places for each call, so no kernel computes an index.

    rms_norm:  loop over columns   sum(x * x)               -> a value per row
               loop over rows      rsqrt(sum / width + eps) -> a value per row
               loop over columns   weight * (x * that)      -> the result

The CPU and CUDA emitters only spell a `Schedule`.
"""

from schemac.formulas.schedule.data import Access, Buffer, Loop, Schedule, View
from schemac.formulas.schedule.domains import find_domains, is_pointwise
from schemac.formulas.schedule.loops import schedule

__all__ = ["Access", "Buffer", "Loop", "Schedule", "View", "find_domains", "is_pointwise", "schedule"]
