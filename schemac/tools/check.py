"""Checks an operator file for errors and likely mistakes, without writing anything."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from schemac.backends import Backend
from schemac.base.collector import collector_paused
from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.options import OptionKeywords, StrPath
from schemac.driver.pipeline import finish, load, read_source
from schemac.driver.plugins import as_passes, name_of, with_plugins_loaded
from schemac.passes import Pass


def check(
    source: StrPath,
    backends: Iterable[str | Backend] | None = None,
    *,
    passes: Iterable[str | Pass] = (),
    **options: Unpack[OptionKeywords],
) -> tuple[Diagnostic, ...]:
    """Returns the errors and warnings of an operator file. It writes nothing, and raises no CompileError.

    Some mistakes only show when code is generated. Without `backends`, it runs the backends that find those in this
    kind of file.
    """
    try:
        return _check(Path(source), None if backends is None else with_plugins_loaded(backends), passes, options)
    except CompileError as error:
        return error.diagnostics


@collector_paused()
def _check(
    path: Path, backends: Sequence[str | Backend] | None, passes: Iterable[str | Pass], options: OptionKeywords
) -> tuple[Diagnostic, ...]:
    target, source = read_source(path, options, list(map(name_of, backends or ())))
    chosen = target.checking_backends if backends is None else backends
    loaded = load(target, source, options, list(map(name_of, chosen)), only_reads=not chosen)
    built_in, extra = [*target.passes, *target.python_passes, *target.lints], as_passes(passes)
    unknown = loaded.context.unknown_release
    if backends is not None or unknown is None:
        return finish(loaded, chosen, built_in, extra).diagnostics
    message = f"C++ is not checked: {unknown.message}"
    warning = Diagnostic("unknown-release", message, Location(str(path)), unknown.hint, severity="warning")
    return (warning, *finish(loaded, (), built_in, extra).diagnostics)
