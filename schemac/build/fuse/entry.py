"""Writes the YAML entry of a traced function, and finds the user's Python for a place in that entry."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

import yaml
from attrs import evolve

from schemac.base.diagnostics import Diagnostic, Location
from schemac.build.fuse.branches import always_raises, merged, place_of
from schemac.build.fuse.paths import GIVEN, Case, Path, choices, trace_paths
from schemac.build.fuse.places import Place
from schemac.build.fuse.signature import Signature, locate_in_def
from schemac.build.fuse.statements import statements_of
from schemac.build.fuse.trace import Kind, Step

_FORMULA_INDENT = 4


class Entry(NamedTuple):
    """The entry of a fused function."""

    text: str
    signature: Signature
    body: ast.Module
    returned: list[str]  # for each result of the function: the updated argument that it is, or "" for a new tensor

    def relocated(self, diagnostic: Diagnostic, lines_above: int) -> Diagnostic:
        """Moves a diagnostic to the user's Python, from a file that has the entry below its first lines."""
        related = diagnostic.related and self.locate(diagnostic.related, lines_above)
        return evolve(diagnostic, location=self.locate(diagnostic.location, lines_above), related=related)

    def locate(self, location: Location, lines_above: int) -> Location:
        formula = ast.unparse(self.body)
        line = location.line - lines_above - (self.text.count("\n") - formula.count("\n") - 1)
        if line < 1:
            word = re.match(r"\w+", location.line_text[location.column - 1 :])
            return locate_in_def(self.signature.place, word[0] if word else "def")
        place = _place_in(self.body, ast.parse(formula), (line, location.column - 1 - _FORMULA_INDENT))
        return (place or self.signature.place).location()


def write_entry(function: Callable[..., object], signature: Signature) -> Entry:
    """Traces a function, and returns its entry."""
    cases = trace_paths(function, signature)
    paths = [path for found in cases.values() for path in found if path.results is not None]
    updated = {step.writes.argument for path in paths for step in path.trace.steps if step.writes} - {""}
    returned = _returned_arguments(paths, updated, signature)
    for path in paths:
        _add_return(path, returned)
    body = ast.Module(_statements(cases, signature, ()), [])
    if always_raises(body.body):
        step = next(iter(cases.values()))[0].trace.steps[-1]
        raise step.place.error("formula-type", f"the function raises on every path: {step.text}")
    if not updated and not signature.returns:
        raise signature.place.error("formula-entry", f"`{signature.name}` returns nothing and updates no argument")
    returns = [type_ for type_, argument in zip(signature.returns, returned, strict=True) if not argument]
    keys = {"func": signature.schema(updated, returns)}
    if doc := inspect.getdoc(function):
        keys["doc"] = doc
    keys["formula"] = ast.unparse(body) + "\n"
    text = yaml.dump([keys], Dumper=_Dumper, sort_keys=False, width=sys.maxsize, allow_unicode=True)
    return Entry(text, signature, body, returned)


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a literal block."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _returned_arguments(paths: list[Path], updated: set[str], signature: Signature) -> list[str]:
    """Returns for each result the name of the updated argument that it is, or an empty string."""
    layouts = {
        tuple(result[0].argument if result[0].argument in updated else "" for result in path.results or ())
        for path in paths
    }
    if len(layouts) > 1:
        message = "the function returns an updated argument on some paths, and another tensor on others"
        raise signature.place.error("formula-type", message, "return the argument on all paths, or a `.clone()` of it")
    return list(next(iter(layouts), ()))


def _add_return(path: Path, returned: list[str]) -> None:
    """Ends a path with a step that returns its new tensors, if it has any."""
    values = [result[0] for result, argument in zip(path.results or (), returned, strict=True) if not argument]
    if values:
        text = "return " + ", ".join(f"_{index}" for index in range(len(values)))
        path.trace.steps.append(Step(Kind.RETURN, text, values, path.trace.start, 0, None))


def _statements(cases: Mapping[Case, list[Path]], signature: Signature, start: Case) -> list[ast.stmt]:
    """Returns the statements for all cases whose first parameters have the choices in `start`."""
    if len(start) == len(signature.parameters):
        return statements_of([path.trace for path in cases[start]])
    parameter = signature.parameters[len(start)]
    blocks = {choice: _statements(cases, signature, (*start, choice)) for choice in choices(parameter)}
    name = ast.Name(parameter.name, ast.Load())
    given = blocks[GIVEN] if GIVEN in blocks else merged(name, blocks[True], blocks[False])
    if None not in blocks:
        return given
    return merged(ast.Compare(name, [ast.IsNot()], [ast.Constant(None)]), given, blocks[None])


def _place_in(written: ast.AST, parsed: ast.AST, position: tuple[int, int]) -> Place | None:
    """Returns the place of the innermost step at a line and column. `parsed` is `written` with its positions."""
    for child, parsed_child in zip(ast.iter_child_nodes(written), ast.iter_child_nodes(parsed), strict=True):
        if isinstance(parsed_child, (ast.expr, ast.stmt, ast.keyword)):
            start = (parsed_child.lineno, parsed_child.col_offset)
            if start <= position < (parsed_child.end_lineno or 0, parsed_child.end_col_offset or 0):
                return _place_in(child, parsed_child, position) or place_of(written)
    return place_of(written)
