"""All that is wrong with a file, or likely to be."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from schemac.backends import Backend
from schemac.diagnostics import CompileError, Diagnostic, Location
from schemac.options import OptionKeywords, Options, StrPath
from schemac.passes import BUILT_IN_PASSES, Pass
from schemac.passes.lints import Lint
from schemac.pipeline import generate
from schemac.plugins import as_passes
from schemac.profiles.releases import why_unknown


def check(
    source: StrPath,
    backends: Iterable[str | Backend] | None = None,
    *,
    passes: Iterable[str | Pass] = (),
    **options: Unpack[OptionKeywords],
) -> tuple[Diagnostic, ...]:
    """The errors and warnings. It writes nothing, and raises no CompileError.

    Without `backends`, it asks those that find mistakes in this kind of file.
    """
    try:
        result = generate(Path(source), backends, Options(**options), [*BUILT_IN_PASSES, Lint()], as_passes(passes))
    except CompileError as error:
        return error.diagnostics
    if result.context.knows_release or backends is not None:
        return result.diagnostics
    message, hint = why_unknown(result.context.tree.release)
    place = Location(str(source))
    return (
        Diagnostic("unknown-release", f"C++ is not checked: {message}", place, hint, None, "warning"),
        *result.diagnostics,
    )
