"""PyTorch's native_functions.yaml, of which a kernel file needs only the entries that it names."""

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
    """It is not even opened where nothing needs it."""

    def __init__(self, names: Collection[ir.OperatorName], selection: ir.Selection, context: ExecuTorchContext) -> None:
        self._context, self._selection = context, selection
        self._library = ir.Library(name="aten")
        self._raw: list[Any] = []
        has_selected = context.options.aten_mode
        if names or has_selected:
            selected = [name.rpartition(":")[2] for name in selection.overloads] if has_selected else []
            stems = {each.stem for each in names} | set(map(_stem, selected))
            self._load(None if has_selected and selection.has_all else stems)

    def selected(self) -> list[ir.Operator]:
        return [each for each in self._library.operators if each in self._selection]

    def schema_of(self, name: ir.OperatorName, origin: Origin) -> ir.Schema | None:
        if operator := self._library.find(name.text):
            return operator.schema
        known = [each.name.text for each in self._library.operators] + [_name_in(raw) for raw in self._raw]
        hint = did_you_mean(name.text.removeprefix("aten::"), known) or "a new operator needs its schema, under `func`"
        message = f"ATen has no operator `{name}`"
        self._context.diagnostics.append(Diagnostic("unknown-operator", message, origin.locate("op"), hint))
        return None

    def _load(self, stems: Collection[str] | None) -> None:
        """All variants of a name share a stem, so these entries are enough to make those of `autogen`."""
        given = self._context.options.aten
        path = installed_torch_yaml() if given is None else Path(given)
        self._raw, top = read_list(path, self._context.diagnostics)
        # Whether these entries keep to ATen's rules is for PyTorch's build to say.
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
    return str(raw.get("func")).partition("(")[0].strip() if isinstance(raw, dict) else ""


def _stem(name: str) -> str:
    return ir.OperatorName(name.rpartition(":")[2].partition(".")[0] or "_").stem
