"""The pipeline: load, run the passes, run the backends, write."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

from attrs import field, frozen

from schemac.backends import BUILT_IN_BACKENDS, DEFAULT_BACKENDS, Backend
from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Location
from schemac.grammar import ParseError, parse_schema
from schemac.ir import Library, Schema
from schemac.loader import load
from schemac.options import OptionKeywords, Options, StrPath
from schemac.output import is_inside_output, write_files
from schemac.passes import BUILT_IN_PASSES, REPEATED_PASSES, Pass
from schemac.plugins import as_backends, as_passes


@frozen
class Result:
    files: Mapping[str, str] = field(repr=lambda files: f"<{len(files)} files>")
    library: Library
    diagnostics: tuple[Diagnostic, ...]


def parse(text: str) -> Schema:
    """Parse one schema. `str()` prints it back."""
    try:
        return parse_schema(text)
    except ParseError as error:
        place = Location.in_text("<schema>", text, error.offset)
        raise CompileError(Diagnostic(error.code, error.message, place, error.hint)) from None


def analyze(source: StrPath, *, passes: Iterable[str | Pass] = (), **options: Unpack[OptionKeywords]) -> Library:
    """Load `source` and run the passes, but emit nothing."""
    return compile(source, backends=(), passes=passes, **options).library


def compile(
    source: StrPath,
    backends: Iterable[str | Backend] = DEFAULT_BACKENDS,
    out: StrPath | None = None,
    *,
    passes: Iterable[str | Pass] = (),
    **options: Unpack[OptionKeywords],
) -> Result:
    """Compile an operator file, and write the result under `out` if that is given.

    Raises CompileError with all mistakes in the input, and then writes nothing.
    """
    result, context = generate(
        Path(source), as_backends(backends), Options(**options), BUILT_IN_PASSES, as_passes(passes)
    )
    if out is not None:
        write_files(result.files, Path(out), context.inputs)
    return result


def generate(
    source: Path,
    backends: Sequence[Backend] | None,
    options: Options,
    passes: Sequence[Pass],
    extra: Iterable[Pass] = (),
) -> tuple[Result, Context]:
    """All but the writing. Without `backends`, it runs those that find mistakes in this kind of file."""
    with _without_garbage_collection():
        library, context = load(
            source, options, for_executorch=any(each.name == "executorch" for each in backends or ())
        )
        backends = as_backends(context.profile.checking_backends) if backends is None else backends
        _check_backends(backends, context)
        library = _run_extra(extra, _run_all(passes, library, context), context)
        files = _run_backends(library, backends, context)
    return Result(files, library, _in_order(context)), context


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A compile makes many objects and no garbage, so collecting would only cost a sixth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check_backends(backends: Sequence[Backend], context: Context) -> None:
    serving = context.profile.backends
    for name in [each.name for each in backends if each.name in BUILT_IN_BACKENDS and each.name not in serving]:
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


def _run_backends(library: Library, backends: Sequence[Backend], context: Context) -> dict[str, str]:
    files: dict[str, str] = {}
    writers: dict[str, str] = {}
    for backend in backends:
        for file in backend.emit(_run_extra(as_passes(getattr(backend, "passes", ())), library, context), context):
            if not is_inside_output(file.path):
                _report_path(f"`{backend.name}` would write `{file.path}`, outside the output folder", context)
            elif file.path not in files:
                files[file.path], writers[file.path] = file.text, backend.name
            elif not (file.is_shared and files[file.path] == file.text):
                _report_path(f"`{writers[file.path]}` and `{backend.name}` would both write `{file.path}`", context)
    _stop_on_errors(context)
    return files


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
