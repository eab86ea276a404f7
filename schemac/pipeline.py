"""The pipeline: load, run the passes, run the backends."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from schemac.backends import BUILT_IN_BACKENDS, Backend
from schemac.collector import collector_paused
from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Location
from schemac.ir import Library
from schemac.loader import load
from schemac.loader.options import refuse_foreign_options
from schemac.options import Options
from schemac.output import File, is_inside_output
from schemac.passes import BUILT_IN_PASSES, REPEATED_PASSES, Pass
from schemac.plugins import as_backends, as_passes


class Generated(NamedTuple):
    library: Library
    by_backend: dict[str, dict[str, str]]  # path -> text
    diagnostics: tuple[Diagnostic, ...]
    context: Context

    @property
    def files(self) -> dict[str, str]:
        return {path: text for files in self.by_backend.values() for path, text in files.items()}


def generate(
    source: Path,
    backends: Iterable[str | Backend] | None,
    options: Options,
    passes: Sequence[Pass] = BUILT_IN_PASSES,
    extra: Iterable[Pass] = (),
) -> Generated:
    """Without `backends`, it runs those that find mistakes in this kind of file."""
    with collector_paused():
        chosen = as_backends(backends or ())
        library, context = load(source, options, for_executorch=any(each.name == "executorch" for each in chosen))
        _check_profile(context)
        if backends is None:
            chosen = as_backends(context.profile.checking_backends)
        context.backends = frozenset(backend.name for backend in chosen)
        refuse_foreign_options(context)
        _check_backends(chosen, context)
        library = _run_extra(extra, _run_all(passes, library, context), context)
        by_backend = _run_backends(library, chosen, context)
    return Generated(library, by_backend, _in_order(context), context)


def serves(backend: Backend, context: Context) -> bool:
    return backend.name not in BUILT_IN_BACKENDS or backend.name in context.profile.backends


def emit(backend: Backend, library: Library, context: Context) -> Iterable[File]:
    """Its files, after the passes that it brings."""
    return backend.emit(_run_extra(as_passes(getattr(backend, "passes", ())), library, context), context)


def _check_profile(context: Context) -> None:
    for name in sorted({*context.profile.backends, *context.profile.checking_backends}.difference(BUILT_IN_BACKENDS)):
        place = Location(str(context.options.profile))
        raise CompileError(Diagnostic("bad-profile", f"`{name}` is not a built-in backend", place))


def _check_backends(backends: Sequence[Backend], context: Context) -> None:
    serving = context.profile.backends
    for name in [each.name for each in backends if not serves(each, context)]:
        message, hint = f"the `{name}` backend does not serve this kind of file", f"these do: {', '.join(serving)}"
        context.diagnostics.append(Diagnostic("wrong-backend", message, Location(str(context.source)), hint))


def _run_extra(extra: Iterable[Pass], library: Library, context: Context) -> Library:
    for each in extra:
        before, library = library, _run_all([each], library, context)
        if library.operators is not before.operators:
            library = _run_all(REPEATED_PASSES, library, context)
    return library


def _run_all(passes: Sequence[Pass], library: Library, context: Context) -> Library:
    for each in [each for each in passes if each.name not in context.profile.skipped_passes]:
        library = each.run(library, context)
        if not isinstance(library, Library):
            raise TypeError(f"the pass `{each.name}` must return a Library")
    _stop_on_errors(context)
    return library


def _run_backends(library: Library, backends: Sequence[Backend], context: Context) -> dict[str, dict[str, str]]:
    by_backend: dict[str, dict[str, str]] = {}
    writers: dict[str, str] = {}
    for backend in backends:
        name, files = backend.name, by_backend.setdefault(backend.name, {})
        for file in emit(backend, library, context):
            first = writers.get(file.path)
            if not is_inside_output(file.path):
                _report_path(f"`{name}` would write `{file.path}`, outside the output folder", context)
            elif first is None or (file.is_shared and by_backend[first][file.path] == file.text):
                files[file.path], writers[file.path] = file.text, name
            else:
                _report_path(f"`{first}` and `{name}` would both write `{file.path}`", context)
    _stop_on_errors(context)
    return by_backend


def _report_path(message: str, context: Context) -> None:
    context.diagnostics.append(Diagnostic("output-path", message, Location(str(context.source))))


def _stop_on_errors(context: Context) -> None:
    if context.has_errors:
        raise CompileError(*_in_order(context))


def _in_order(context: Context) -> tuple[Diagnostic, ...]:
    """By place, and each once."""

    def place(diagnostic: Diagnostic) -> tuple[str, int, int]:
        return diagnostic.location.path, diagnostic.location.line, diagnostic.location.column

    return tuple(sorted(dict.fromkeys(context.diagnostics), key=place))
