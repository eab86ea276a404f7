"""The functions that users call. Each imports the compiler proper only when it has work for it."""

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
    """After a run that found nothing to do, `files` and `library` are worked out when they are first read."""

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
                for each, value in (
                    ("files", compilation.files),
                    ("library", compilation.library),
                    ("_generate", None),
                ):
                    object.__setattr__(self, each, value)
            return object.__getattribute__(self, name)


def parse(text: str) -> "Schema":
    """Parse one schema. `str()` prints it back."""
    from schemac.grammar import ParseError, parse_schema

    try:
        return parse_schema(text)
    except ParseError as error:
        place = Location.in_text("<schema>", text, error.offset)
        raise CompileError(Diagnostic(error.code, error.message, place, error.hint)) from None


def analyze(source: StrPath, *, passes: Iterable["str | Pass"] = (), **options: Unpack[OptionKeywords]) -> "Library":
    """Load `source` and run the passes, but emit nothing."""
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
    """Compile an operator file, and bring the folder `out` up to date if that is given.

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
    plugins = [*[each for each in chosen if not isinstance(each, str)], *extra]
    depfile = None if depfile is None else Path(depfile)
    return Result(
        *update(Job(Path(source), settings.get("library"), Path(out), names, settings, plugins, depfile), produce)
    )
