"""The pipeline: choose the target, load the source, run the passes, and run the backends."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from schemac.backends import Backend
from schemac.base.collector import collector_paused
from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.options import normalized
from schemac.base.output import File, is_inside_output
from schemac.context import Context
from schemac.driver.plugins import as_passes, name_of, with_plugins_loaded
from schemac.ir import Library
from schemac.loader.source import Request, Source
from schemac.passes import Pass
from schemac.passes.variants import SynthesizeVariants
from schemac.targets import Target, choose_target
from schemac.targets.options import foreign_options, own_options


class Loaded(NamedTuple):
    """A loaded operator file: its target, its library, and the context that passes and backends are given."""

    target: Target[Any, Any]
    library: Library
    context: Context


class Compilation(NamedTuple):
    """The result of the pipeline: the final library, the generated files and the warnings. Nothing is on disk yet."""

    library: Library
    by_backend: dict[str, dict[str, str]]  # a backend's name -> the path and the text of each of its files
    diagnostics: tuple[Diagnostic, ...]
    context: Context

    @property
    def files(self) -> dict[str, str]:
        return {path: text for files in self.by_backend.values() for path, text in files.items()}


@collector_paused()
def generate(
    source: Path,
    backends: Iterable[str | Backend],
    options: Mapping[str, Any],
    passes: Iterable[Pass] = (),
    with_python: bool = True,
) -> Compilation:
    """Runs the whole pipeline. `passes` are the user's own. Raises CompileError with all mistakes of the source."""
    chosen = with_plugins_loaded(backends)
    names = list(map(name_of, chosen))
    loaded = load(*read_source(source, options, names), options, names, only_reads=not chosen)
    python_passes = loaded.target.python_passes if with_python else ()
    return finish(loaded, chosen, [*loaded.target.passes, *python_passes], passes)


def read_source(path: Path, options: Mapping[str, Any], backends: Sequence[str]) -> tuple[Target[Any, Any], Source]:
    """Reads a file, and chooses its target. In ExecuTorch's ATen mode the content of the file does not count."""
    source = Source.read(path, is_ignored="executorch" in backends and bool(options.get("aten_mode")))
    return choose_target(source, normalized(options), backends), source


def load(
    target: Target[Any, Any], source: Source, options: Mapping[str, Any], backends: Sequence[str], only_reads: bool
) -> Loaded:
    """Loads a source into a library, for the named backends.

    An option of another target is reported as a mistake. With `only_reads`, those that merely say how to read a file
    are allowed.
    """
    given = normalized(options)
    source.diagnostics.extend(foreign_options(target, given, Location(str(source.path)), only_reads))
    request = Request(source, own_options(target, given), target.profile, frozenset(backends), target.support)
    return Loaded(target, *target.load(request))


def finish(
    loaded: Loaded, backends: Sequence[str | Backend], built_in: Sequence[Pass], extra: Iterable[Pass]
) -> Compilation:
    """Runs the built-in passes, the user's extra ones, and the backends."""
    target, library, context = loaded
    found = [(name_of(backend), backend_of(backend, target)) for backend in backends]
    for name in [name for name, backend in found if backend is None]:
        message = f"the `{name}` backend does not serve this kind of file"
        hint = f"these do: {', '.join(target.backends)}"
        context.diagnostics.append(Diagnostic("wrong-backend", message, Location(str(context.source)), hint))
    library = _run_extra(extra, loaded._replace(library=_run_all(built_in, library, context)))
    by_backend = _run_backends([backend for _, backend in found if backend], loaded._replace(library=library))
    return Compilation(library, by_backend, _in_order(context), context)


def backend_of(backend: str | Backend, target: Target[Any, Any]) -> Backend | None:
    """Imports and returns the target's built-in backend of a name, or None if the target has no such backend.

    A plug-in serves every target, and is returned as it is.
    """
    if not isinstance(backend, str):
        return backend
    if backend not in target.backends:
        return None
    built_in: Backend = import_module(f"schemac.backends.{target.backends[backend]}").BACKEND
    return built_in


def emit(backend: Backend, loaded: Loaded) -> Iterable[File]:
    """Returns a backend's files, after running the passes that it brings."""
    return backend.emit(_run_extra(as_passes(getattr(backend, "passes", ())), loaded), loaded.context)


def _run_extra(extra: Iterable[Pass], loaded: Loaded) -> Library:
    """Runs the user's passes.

    After one that changes the operators, the target's passes run again, so that all that they derive stays true.
    """
    target, library, context = loaded
    for users_pass in extra:
        before, library = library, _run_all([users_pass], library, context)
        if library.operators is not before.operators:
            # A variant that the pass has removed must stay removed.
            repeated = [step for step in target.passes if not isinstance(step, SynthesizeVariants)]
            library = _run_all([*repeated, *target.python_passes], library, context)
    return library


def _run_all(passes: Sequence[Pass], library: Library, context: Context) -> Library:
    """Runs passes in order, and then raises CompileError if any error has been reported."""
    for step in passes:
        library = step.run(library, context)
        if not isinstance(library, Library):
            raise TypeError(f"the pass `{step.name}` must return a Library")
    _stop_on_errors(context)
    return library


def _run_backends(backends: Sequence[Backend], loaded: Loaded) -> dict[str, dict[str, str]]:
    """Returns each backend's files. Raises CompileError if two clash, or one would leave the output folder."""
    context = loaded.context
    by_backend: dict[str, dict[str, str]] = {}
    writers: dict[str, str] = {}
    for backend in backends:
        name, files = backend.name, by_backend.setdefault(backend.name, {})
        for file in emit(backend, loaded):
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
    """Returns the diagnostics sorted by location, without duplicates."""

    def place(diagnostic: Diagnostic) -> tuple[str, int, int]:
        return diagnostic.location.path, diagnostic.location.line, diagnostic.location.column

    return tuple(sorted(dict.fromkeys(context.diagnostics), key=place))
