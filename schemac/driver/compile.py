"""The functions that users call. Each imports the rest of the compiler only when it has work to do."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from attrs import field, frozen

from schemac.backends import DEFAULT_BACKENDS, Backend
from schemac.base.collector import collector_paused
from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.options import OptionKeywords, StrPath, normalized
from schemac.driver.plugins import as_passes, name_of, with_plugins_loaded
from schemac.driver.reruns import Job, Output, Product, update

if TYPE_CHECKING:
    from schemac.driver.pipeline import Compilation
    from schemac.ir import Library, Schema
    from schemac.passes import Pass


@frozen(init=False)
class Result:
    """What `compile` returns: the generated files by their paths, the library after all passes, and the warnings.

    If the output folder was already up to date, nothing has been generated. The compiler then runs when `files` or
    `library` is first read.
    """

    files: Mapping[str, str] = field(repr=lambda files: f"<{len(files)} files>")
    library: "Library"
    diagnostics: tuple[Diagnostic, ...]
    _generate: "Callable[[], Compilation] | None" = field(eq=False, repr=False)

    def __init__(self, diagnostics: tuple[Diagnostic, ...], generate: "Callable[[], Compilation]") -> None:
        object.__setattr__(self, "diagnostics", diagnostics)
        object.__setattr__(self, "_generate", generate)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in ("files", "library") and (generate := self._generate):
                compilation = generate()
                object.__setattr__(self, "files", compilation.files)
                object.__setattr__(self, "library", compilation.library)
                object.__setattr__(self, "_generate", None)
            return object.__getattribute__(self, name)


def parse(text: str) -> "Schema":
    """Parses one operator schema, which `str()` prints back. Raises CompileError if it is malformed."""
    from schemac.grammar import ParseError, parse_schema

    try:
        return parse_schema(text)
    except ParseError as error:
        place = Location.in_text("<schema>", text, error.offset)
        raise CompileError(Diagnostic(error.code, error.message, place, error.hint)) from None


def analyze(source: StrPath, *, passes: Iterable["str | Pass"] = (), **options: Unpack[OptionKeywords]) -> "Library":
    """Loads `source`, runs the passes, and returns the library. No backend runs."""
    return compile(source, backends=(), passes=passes, **options).library


def compile(
    source: StrPath,
    backends: Iterable[str | Backend] = DEFAULT_BACKENDS,
    out: StrPath | None = None,
    *,
    passes: Iterable["str | Pass"] = (),
    depfile: StrPath | None = None,
    **options: Unpack[OptionKeywords],
) -> Result:
    """Compiles an operator file, and brings the folder `out` up to date if that is given.

    Raises CompileError with all mistakes in the input, and then writes nothing.
    """
    chosen, extra, settings = with_plugins_loaded(backends), as_passes(passes), normalized(options)

    @collector_paused()
    def produce() -> Product["Compilation"]:
        from schemac.driver.pipeline import generate

        compilation = generate(Path(source), chosen, settings, extra)
        if out is not None and "pyi" in chosen:
            from schemac.emit.stubs.package import declare_neighbours

            declare_neighbours(compilation.by_backend["pyi"], Path(out))
        outputs = [Output(name, Path(out or ""), files) for name, files in compilation.by_backend.items()]
        return Product(compilation, outputs, compilation.diagnostics, compilation.library.own_files)

    if out is None:
        if depfile is not None:
            raise ValueError("`depfile` needs `out`")
        product = produce()
        return Result(product.diagnostics, lambda: product.value)
    names = list(map(name_of, chosen))
    plugins = [*[backend for backend in chosen if not isinstance(backend, str)], *extra]
    depfile = None if depfile is None else Path(depfile)
    job = Job(Path(source), settings.get("library"), Path(out), names, settings, plugins, depfile)
    return Result(*update(job, produce))
