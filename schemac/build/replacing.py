"""Makes PyTorch's Python side forget one build of a library, so that another build can take its place.

The dispatcher can drop operators, but `torch.ops`, `torch.library` and `torch.compile` remember them. PyTorch has no
public way to clear that, so this module is where schemac relies on their private names.
"""

import gc
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch

_torch: Any = torch  # for the private names, most of which have no types


@contextmanager
def collecting_registrations(namespace: str, module: str, found: list[torch.library.Library]) -> Iterator[None]:
    """Adds to `found` the objects that own what a library's Python files register, such as its fake kernels."""
    start = len(_torch.library._keep_alive)
    try:
        yield
    finally:
        own = [value for name in _submodules(module) for value in vars(sys.modules[name]).values()]
        made = [*_torch.library._keep_alive[start:], *own]
        found += [owner for owner in made if type(owner) is torch.library.Library and owner.ns == namespace]


def undo_registrations(namespace: str, module: str, owners: list[Any]) -> None:
    """Removes what `collecting_registrations` has found, and the library's own `py_impl` kernels."""
    packets = _packets(namespace)
    while owners:
        owners.pop()._destroy()
    vars(getattr(torch.ops, namespace)).update(packets)  # `TorchOps.refresh` must still see those that were dropped
    for overload in [overload for packet in packets.values() for overload in _overloads(packet).values()]:
        overload._dispatch_cache.clear()
        for table in (overload.py_kernels, overload.python_key_table, overload.functorch_table):
            for key in [key for key in table if getattr(table[key], "__module__", "").startswith(f"{module}.")]:
                del table[key]


def called_by_torchscript(namespace: str, operators: Iterable[str]) -> str | None:
    """Returns one of the operators that a scripted or traced function calls, since that keeps a pointer to it."""
    names = [f"{namespace}::{operator.partition('.')[0]}" for operator in operators]
    functions = _torch.jit._state._python_cu.get_functions() if names else ()
    graphs = "".join([str(function.graph) for function in functions])
    return next((name for name in names if f"= {name}(" in graphs), None)


class TorchOps:
    """The objects under `torch.ops.<namespace>`, which must follow the operators from one build to the next.

    They are changed in place, and never let go. Users may hold them, the dispatcher borrows them, and one whose
    operator has gone would point to freed memory.
    """

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        # By the `id` of a packet: its name, the packet, and its overloads by their names.
        self._seen: dict[int, tuple[str, Any, dict[str, Any]]] = {}
        self._removed: set[int] = set()  # the `id` of each overload whose operator has gone

    def refresh(self, defined: Collection[str]) -> None:
        """Points each object at today's operator, or makes it raise if there is none.

        `defined` has the names of the operators that the library now defines. An object that has left `torch.ops`
        comes back only for one of these, since another owner could remove its operator without our knowing.
        """
        owner, present = getattr(torch.ops, self._namespace), _packets(self._namespace)
        for name, packet in present.items():
            self._seen.setdefault(id(packet), (name, packet, {}))[2].update(_overloads(packet))
        own_names = {name.partition(".")[0] for name in defined}
        for name, packet, overloads in self._seen.values():
            is_wanted = name in own_names or present.get(name) is packet
            if is_wanted and _torch._C._jit_get_schemas_for_operator(packet._qualified_op_name):
                _torch._ops._refresh_packet(packet)
                _remember(owner, name, packet)
            else:
                packet._op, packet._overload_names = _refusal(packet._qualified_op_name), []
                if present.get(name) is packet:
                    _forget(owner, name)
            for overload_name, overload in overloads.items():
                is_own = (name if overload_name == "default" else f"{name}.{overload_name}") in defined
                may_exist = is_wanted and (is_own or id(overload) not in self._removed)
                self._refresh_overload(packet, overload_name, overload, may_exist)

    def _refresh_overload(self, packet: Any, name: str, overload: Any, may_exist: bool) -> None:
        _forget(packet, name)
        current = getattr(packet, name, None) if may_exist else None
        if current is None:
            overload._op = overload._op_dk = _refusal(overload._name)
            vars(overload).pop("_handle", None)
            self._removed.add(id(overload))
            return
        is_same = (str(current._schema), current._tags) == (str(overload._schema), overload._tags)
        if not is_same or id(overload) in self._removed:
            overload.__dict__ = current.__dict__
            self._removed.discard(id(overload))
        _remember(packet, name, overload)


def forget_traces() -> None:
    """Clears what torch.compile keeps in memory. Its caches on disk are keyed by the library's code."""
    if fake_tensor := sys.modules.get("torch._subclasses.fake_tensor"):
        fake_tensor.FakeTensorMode.cache_clear()
    if operator_schemas := sys.modules.get("torch.fx.operator_schemas"):
        operator_schemas._SCHEMA_TO_SIGNATURE_CACHE.clear()
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()
        _refuse_compiled_backwards()


def _refuse_compiled_backwards() -> None:
    """A compiled backward finds operators by name, so it would give the new code's gradient for the old forward."""

    def refuse(gradients: object) -> NoReturn:
        raise RuntimeError("this compiled graph was run before a library was loaded again; run it again first")

    nodes: list[Any] = [found for found in gc.get_objects() if type(found).__name__ == "CompiledFunctionBackward"]
    for node in nodes:
        node.register_prehook(refuse)


def _packets(namespace: str) -> dict[str, Any]:
    """Returns the operator names that have been looked up in a namespace, each with the object of its overloads."""
    attributes = vars(getattr(torch.ops, namespace))
    return {name: value for name, value in attributes.items() if isinstance(value, _torch._ops.OpOverloadPacket)}


def _overloads(packet: object) -> dict[str, Any]:
    return {name: value for name, value in vars(packet).items() if isinstance(value, _torch._ops.OpOverload)}


def _remember(owner: Any, name: str, value: object) -> None:
    _forget(owner, name)
    setattr(owner, name, value)
    owner._dir.append(name)


def _forget(owner: Any, name: str) -> None:
    vars(owner).pop(name, None)
    owner._dir[:] = [other for other in owner._dir if other != name]


def _refusal(name: str) -> Any:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(f"{name} was removed when its library was loaded again")

    return refuse


def _submodules(module: str) -> list[str]:
    return [name for name in sys.modules if name.startswith(f"{module}.")]
