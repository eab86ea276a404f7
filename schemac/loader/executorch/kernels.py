"""Reads the kernels of an ExecuTorch entry, each with the key under which the runtime looks it up."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Origin, did_you_mean
from schemac.context.executorch import ExecuTorchContext
from schemac.ir.defaults import DTYPE_CONSTANTS
from schemac.ir.operator import COMPOSITE_KEYS, DEFAULT_KEY
from schemac.loader.executorch.formats import KernelChoice, KernelEntry
from schemac.loader.records import records
from schemac.lowering.executorch import kernel_key, keyed_values
from schemac.lowering.names import CPP_KEYWORDS

MAX_KEYS = 2000  # the capacity of the runtime's kernel table, unless it is built with a larger one


def kernels_of(
    entry: KernelEntry, schema: ir.Schema, origin: Origin, context: ExecuTorchContext
) -> tuple[ir.Kernel, ...]:
    """Returns the kernels of one entry, and reports the mistakes in them."""
    return tuple(_Kernels(entry, schema, origin, context).read())


class _Kernels:
    """Reads and checks the kernels of one entry."""

    def __init__(self, entry: KernelEntry, schema: ir.Schema, origin: Origin, context: ExecuTorchContext) -> None:
        self._entry, self._schema, self._origin, self._context = entry, schema, origin, context

    def read(self) -> Iterator[ir.Kernel]:
        """Yields the kernels under `kernels`, or else the one under `dispatch`. Two with the same key are reported."""
        if not self._entry.kernels:
            yield from self._from_dispatch()
            return
        if self._entry.dispatch:
            message, where = "`dispatch` has no effect beside `kernels`", self._origin.locate("dispatch", at_key=True)
            self._context.diagnostics.append(Diagnostic("needless-dispatch", message, where, severity="warning"))
        places: dict[str, Origin] = {}
        listed = Origin(self._origin.document, (*self._origin.keys, "kernels"))
        for choice, place in records(KernelChoice, self._entry.kernels, listed, self._context.diagnostics):
            for kernel in self._expand(choice, place) if len(places) <= MAX_KEYS else ():
                first = places.setdefault(kernel.key, place)
                if first is not place:
                    message = f"another kernel of `{self._schema.name}` has the key `{kernel.key}`"
                    duplicate = Diagnostic("duplicate-kernel", message, place.locate(), "", first.locate())
                    self._context.diagnostics.append(duplicate)
                    break
                yield kernel
        if len(places) > MAX_KEYS:
            self._report("limit", f"an operator can have {MAX_KEYS} kernel keys", self._origin, "kernels")

    def _from_dispatch(self) -> Iterator[ir.Kernel]:
        """Yields the kernel under `dispatch` that would run on the CPU, since the runtime has no dispatch keys."""
        by_key = {key: name for keys, name in self._entry.dispatch for key in keys}
        name = next((by_key[key] for key in ("CPU", *sorted(COMPOSITE_KEYS)) if key in by_key), None)
        if name:
            yield self._kernel(name, (), self._origin, "dispatch")
        elif by_key:
            self._report("no-kernel", "`dispatch` has no kernel for the CPU", self._origin, "dispatch")
        else:
            hint = "write `kernels: [{kernel_name: my::kernel}]`"
            self._report("no-kernel", f"`{self._schema.name}` has no kernel", self._origin, hint=hint)

    def _expand(self, choice: KernelChoice, place: Origin) -> Iterator[ir.Kernel]:
        """Yields the kernels of one item of `kernels`: one for each way to pick a dtype for each type alias."""
        if not choice.arg_meta:
            yield self._kernel(choice.kernel_name, (), place, "kernel_name")
        elif self._has_sound_arguments(choice, place) and self._has_sound_aliases(choice, place):
            type_aliases = [aliases.dtype for aliases in choice.arg_meta.values()]
            dtypes = {alias: dict.fromkeys(self._entry.type_alias[alias]) for alias in type_aliases}
            if prod(map(len, dtypes.values())) > MAX_KEYS:
                self._report("limit", f"an operator can have {MAX_KEYS} kernel keys", place, "arg_meta")
                return
            for picks in product(*dtypes.values()):
                layouts = self._layouts(choice, dict(zip(dtypes, picks, strict=True)))
                yield self._kernel(choice.kernel_name, layouts, place, "kernel_name")

    def _layouts(self, choice: KernelChoice, dtypes: Mapping[str, str]) -> tuple[ir.TensorLayout, ...]:
        """Returns the layouts of one kernel key, in the runtime's order. `dtypes` gives each type alias its dtype."""
        numbers, orders = self._context.profile.dtype_numbers, self._entry.dim_order_alias
        listed = [(name, choice.arg_meta.get(name)) for name, _ in keyed_values(self._schema)]
        return tuple(
            ir.TensorLayout(name, numbers[dtypes[aliases.dtype]], orders[aliases.dim_order])
            for name, aliases in listed
            if aliases
        )

    def _kernel(self, qualified: str, layouts: tuple[ir.TensorLayout, ...], place: Origin, key: str) -> ir.Kernel:
        """Makes a kernel from its qualified C++ name. A keyword in that name is reported at `key` under `place`."""
        if not CPP_KEYWORDS.isdisjoint(qualified.split("::")):
            self._report("reserved-name", "a C++ keyword cannot name a kernel", place, key)
        namespace, _, name = qualified.rpartition("::")
        return ir.Kernel(kernel_key(layouts) if layouts else DEFAULT_KEY, name, namespace, False, True, layouts)

    def _has_sound_arguments(self, choice: KernelChoice, place: Origin) -> bool:
        """Whether `arg_meta` names all required tensor arguments, and only tensors. Reports it if not."""
        types = {name: type_.text for name, type_ in keyed_values(self._schema)}
        tensors = [name for name, text in types.items() if text in ("Tensor", "Tensor?")]
        unknown = [name for name in choice.arg_meta if name not in tensors]
        for name in unknown:
            hint = "the runtime does not look into lists" if name in types else did_you_mean(name, tensors)
            message = f"`{name}` is not a tensor argument of `{self._schema.name}`"
            self._report("bad-kernel-key", message, place, "arg_meta", word=name, hint=hint)
        missing = [name for name in tensors if types[name] == "Tensor" and name not in choice.arg_meta]
        if missing and not unknown:
            message = f"`{missing[0]}` is missing, so no call could have this key"
            self._report("bad-kernel-key", message, place, "arg_meta", hint="only an optional tensor may be left out")
        return not (unknown or missing)

    def _has_sound_aliases(self, choice: KernelChoice, place: Origin) -> bool:
        """Whether the aliases in `arg_meta` are defined, and the entry's dtypes are known. Reports it if not."""
        before = len(self._context.diagnostics)
        defined = {"type_alias": list(self._entry.type_alias), "dim_order_alias": list(self._entry.dim_order_alias)}
        for name, aliases in choice.arg_meta.items():
            for index, (key, known) in enumerate(defined.items()):
                if aliases[index] not in known:
                    message, hint = f"`{key}` has no `{aliases[index]}`", did_you_mean(aliases[index], known)
                    self._report("bad-kernel-key", message, place, "arg_meta", name, index, hint=hint)
        for alias, dtypes in self._entry.type_alias.items():
            self._check_dtypes(alias, dtypes)
        return len(self._context.diagnostics) == before

    def _check_dtypes(self, alias: str, dtypes: tuple[str, ...]) -> None:
        known = self._context.profile.dtype_numbers
        if not dtypes:
            self._report("bad-kernel-key", f"`{alias}` has no dtype", self._origin, "type_alias", alias)
        for dtype in [name for name in dtypes if name not in known]:
            message, hint = f"unknown dtype `{dtype}`", did_you_mean(DTYPE_CONSTANTS.get(dtype, dtype), known)
            self._report("unknown-dtype", message, self._origin, "type_alias", alias, word=dtype, hint=hint)

    def _report(self, code: str, message: str, place: Origin, *keys: str | int, word: str = "", hint: str = "") -> None:
        self._context.diagnostics.append(Diagnostic(code, message, place.locate(*keys, word=word), hint))
