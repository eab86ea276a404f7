"""Looks up operators in PyTorch's native_functions.yaml, building only the entries that a kernel file needs."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Origin, did_you_mean
from schemac.base.tree import installed_torch_yaml
from schemac.context import Context
from schemac.context.executorch import ExecuTorchContext
from schemac.loader.formats import Entry, structure
from schemac.loader.operators import to_operator
from schemac.loader.records import read_list
from schemac.passes.tensor_options import SynthesizeTensorOptions
from schemac.passes.variants import VARIANTS_AS_IN_PYTORCH
from schemac.profiles.aten import AtenProfile


class AtenFile:
    """The ATen operators that a kernel file names or that ATen mode selects. With none, the file is not opened."""

    def __init__(self, names: Collection[ir.OperatorName], selection: ir.Selection, context: ExecuTorchContext) -> None:
        self._context, self._selection = context, selection
        self._library = ir.Library(name="aten")
        self._raw: list[Any] = []
        has_selected = context.options.aten_mode
        if names or has_selected:
            selected = [name.rpartition(":")[2] for name in selection.overloads] if has_selected else []
            stems = {name.stem for name in names} | set(map(_stem, selected))
            self._load(None if has_selected and selection.has_all else stems)

    def selected(self) -> list[ir.Operator]:
        """Returns the loaded operators that the selection keeps."""
        return [operator for operator in self._library.operators if operator in self._selection]

    def schema_of(self, name: ir.OperatorName, origin: Origin) -> ir.Schema | None:
        """Returns the schema of an ATen operator. An unknown name is reported at `origin`, and gives None."""
        if operator := self._library.find(name.text):
            return operator.schema
        known = [operator.name.text for operator in self._library.operators] + [_name_in(raw) for raw in self._raw]
        hint = did_you_mean(name.text.removeprefix("aten::"), known) or "a new operator needs its schema, under `func`"
        message = f"ATen has no operator `{name}`"
        self._context.diagnostics.append(Diagnostic("unknown-operator", message, origin.locate("op"), hint))
        return None

    def _load(self, stems: Collection[str] | None) -> None:
        """Loads the entries whose names have one of `stems`, or all entries for None, and generates their variants.

        All variants of an operator share a stem, so these entries are enough to make the ones that `autogen` names.
        """
        given = self._context.options.aten
        path = installed_torch_yaml() if given is None else Path(given)
        self._raw, top = read_list(path, self._context.diagnostics)
        # Checking these entries is the job of PyTorch's build, so the passes report to a context that is thrown away.
        scratch = Context(source=path, library_name="aten", profile=AtenProfile.load())
        operators = []
        for index, raw in enumerate(self._raw):
            if stems is None or _stem(_name_in(raw)) in stems:
                origin = Origin(top.document, (index,))
                if entry := structure(Entry, raw, origin, self._context.diagnostics):
                    operators.append(to_operator(entry, origin, scratch, frozenset()))
        self._library = ir.Library(name="aten", operators=tuple(operators))
        for step in (SynthesizeTensorOptions(has_python_keywords=True), VARIANTS_AS_IN_PYTORCH):
            self._library = step.run(self._library, scratch)


def _name_in(raw: Any) -> str:
    """Returns the operator name of a raw entry, without parsing its schema."""
    return str(raw.get("func")).partition("(")[0].strip() if isinstance(raw, dict) else ""


def _stem(name: str) -> str:
    """Returns the stem of a name that may have a namespace and an overload, such as `add` for `aten::add_.Tensor`."""
    return ir.OperatorName(name.rpartition(":")[2].partition(".")[0] or "_").stem
