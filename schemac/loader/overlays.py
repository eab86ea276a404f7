"""Overlays, which add operators, kernels and dispatch keys to another file. torchgen's backend stubs are one form."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import define, evolve

from schemac import ir
from schemac.context import Context
from schemac.diagnostics import Diagnostic, Origin, did_you_mean
from schemac.loader import values
from schemac.loader.document import YamlDocument
from schemac.loader.formats import Entry, key, structure
from schemac.loader.values import words_of
from schemac.lowering.names import CPP_KEYWORDS

Entries = list[tuple[Entry, Origin]]


def _new_keys(value: Any) -> dict[str, str]:
    if type(value) is dict:
        return {
            values.identifier(name): runtime for name, runtime in values.mapping_of(values.identifier)(value).items()
        }
    return {name: name for name in words_of(values.identifier)(value)}


@define(eq=False, repr=False, slots=False)
class OverlayFile:
    operators: list[Any] = key(values.items, ())
    extends: str = key(values.one_of(["aten"]), "aten")
    dispatch_keys: dict[str, str] = key(_new_keys, {})


@define(eq=False, repr=False, slots=False)
class KernelsEntry:
    op: ir.OperatorName = key(values.qualified_name)
    dispatch: Sequence[tuple[tuple[str, ...], str]] = key(values.dispatch)
    structured: bool = key(values.flag, True)


@define(eq=False, repr=False, slots=False)
class StubsFile:
    backend: str = key(values.identifier)
    cpp_namespace: str = key(values.cpp_name)
    class_name: str | None = key(values.identifier, None)
    supported: tuple[ir.OperatorName, ...] = key(values.list_of(values.qualified_name), ())
    autograd: tuple[ir.OperatorName, ...] = key(values.list_of(values.qualified_name), ())
    full_codegen: tuple[ir.OperatorName, ...] = key(values.list_of(values.qualified_name), ())
    symint: tuple[ir.OperatorName, ...] = key(values.list_of(values.qualified_name), ())
    use_out_as_primary: bool = key(values.flag, False)
    device_guard: bool = key(values.flag, False)
    non_native: None = key(values.unused, None)
    ir_gen: None = key(values.unused, None)


class Overlays:
    """Reading one gives the context's profile the keys that it declares."""

    def __init__(self, context: Context) -> None:
        self.entries: Entries = []  # of new operators
        self.additions: list[ir.Addition] = []
        self._context = context

    def read(self, path: Path) -> None:
        document = YamlDocument(path)
        raw, origin = document.read(self._context.diagnostics), Origin(document)
        if type(raw) is list:
            self._add_entries(raw, origin)
        elif type(raw) is dict and "backend" in raw and path == self._context.source:
            if stubs := structure(StubsFile, raw, origin, self._context.diagnostics):
                self._add_stubs(stubs, origin)
        elif file := structure(OverlayFile, raw, origin, self._context.diagnostics):
            is_mapping = type(raw.get("dispatch_keys")) is dict
            for name, runtime in file.dispatch_keys.items():
                keys = ("dispatch_keys", name) if is_mapping else ("dispatch_keys",)
                self._check_runtime_key(runtime, Origin(document, keys))
            self._declare(file.dispatch_keys, is_guarded=True)
            self._add_entries(file.operators, Origin(document, ("operators",)))

    def _check_runtime_key(self, runtime: str, origin: Origin) -> None:
        profile = self._context.profile
        if runtime not in profile.runtime_members and profile.runtime_keys.get(runtime) != runtime:
            hint = did_you_mean(runtime, profile.runtime_members) if len(runtime) > 3 else ""
            hint = hint or "a new device runs under PrivateUse1, as in `dispatch_keys: {NPU: PrivateUse1}`"
            message, place = f"`{runtime}` is not a member of c10::DispatchKey", origin.locate(word=runtime)
            self._context.diagnostics.append(Diagnostic("unknown-dispatch-key", message, place, hint))

    def _declare(self, keys: dict[str, str], is_guarded: bool) -> None:
        profile = self._context.profile
        new = [name for name in keys if name not in profile.dispatch_keys]
        device = [evolve(profile.devices[""], is_guarded=is_guarded)] if profile.devices else []
        self._context.profile = evolve(
            profile,
            dispatch_keys=profile.dispatch_keys.union(new),
            structured_keys=profile.structured_keys.union(each for each in new if not each.startswith("Autograd")),
            api_keys=(*profile.api_keys, *new),
            runtime_keys={**profile.runtime_keys, **keys},
            devices={**{name: each for name in keys for each in device}, **profile.devices},
        )

    def _add_entries(self, items: list[Any], top: Origin) -> None:
        for index, raw in enumerate(items):
            origin, diagnostics = Origin(top.document, (*top.keys, index)), self._context.diagnostics
            if type(raw) is not dict or "op" not in raw:
                self.entries += [
                    (entry, origin) for entry in filter(None, [structure(Entry, raw, origin, diagnostics)])
                ]
            elif existing := structure(KernelsEntry, raw, origin, diagnostics):
                self.additions.append(ir.Addition(existing.op, tuple(self._kernels(existing, origin)), origin))

    def _kernels(self, entry: KernelsEntry, origin: Origin) -> Iterator[ir.Kernel]:
        profile = self._context.profile
        for name, qualified in [(name, qualified) for names, qualified in entry.dispatch for name in names]:
            namespace, _, kernel = qualified.rpartition("::")
            if name not in profile.dispatch_keys:
                hint = did_you_mean(name, profile.dispatch_keys) if len(name) > 3 else ""
                hint = hint or f"declare a new one, as in `dispatch_keys: {{{name}: PrivateUse1}}`"
                self._report("unknown-dispatch-key", f"unknown dispatch key `{name}`", origin, name, hint)
            elif not CPP_KEYWORDS.isdisjoint(qualified.split("::")):
                self._report("reserved-name", "a C++ keyword cannot name a kernel", origin, name)
            else:
                is_class = entry.structured and name in profile.structured_keys
                yield ir.Kernel(name, kernel, namespace, is_class, is_added=True)

    def _report(self, code: str, message: str, origin: Origin, word: str, hint: str = "") -> None:
        self._context.diagnostics.append(Diagnostic(code, message, origin.locate("dispatch", word=word), hint))

    def _add_stubs(self, stubs: StubsFile, top: Origin) -> None:
        """A kernel is named after its operator, so only the suffix is known here."""
        backend = stubs.backend
        keys = {"supported": backend, "full_codegen": backend, "autograd": f"Autograd{backend}"}
        self._check_runtime_key(backend, Origin(top.document, ("backend",)))
        if stubs.autograd and backend in self._context.profile.runtime_members:
            self._check_runtime_key(keys["autograd"], Origin(top.document, ("autograd",)))
        self._declare({name: name for name in keys.values()}, stubs.device_guard)
        owner = stubs.class_name or f"{backend}NativeFunctions"
        for listing, name in keys.items():
            for index, operator in enumerate(getattr(stubs, listing)):
                suffix, serves_variants = "_symint" * (operator in stubs.symint), not stubs.use_out_as_primary
                kernel = ir.Kernel(
                    name, suffix, stubs.cpp_namespace, is_added=True, owner=owner, serves_variants=serves_variants
                )
                self.additions.append(ir.Addition(operator, (kernel,), Origin(top.document, (listing, index))))
