"""Lets `torch.finfo`, `float`, `int` and the functions of `math` take proxies while a function is traced.

These are written in C and ask no proxy for the result, so their names are bound to stand-ins for that time. A stand-in
passes on every call that has no proxy, so other threads keep working.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from schemac.build.fuse.proxies import Limits, Plain, call_on_numbers

_MATH_FUNCTIONS = {id(value): name for name, value in vars(math).items() if callable(value) and name[0] != "_"}
_INTEGER_RESULTS = ("math.floor", "math.ceil", "math.trunc", "math.isqrt")


class StandIns(ExitStack):
    """A context that binds names to stand-ins, and restores them when it ends."""

    def __init__(self) -> None:
        super().__init__()
        self._covered: set[int] = set()  # the `id` of each namespace

    def cover_limits(self) -> None:
        for name in ("finfo", "iinfo"):
            self._bind(vars(torch), name, _class_stand_in(getattr(torch, name), _limits))

    def cover_numbers(self, namespace: dict[str, Any]) -> bool:
        """Covers `math`, and the globals of a function that has needed a number. Returns False if that was done."""
        if id(namespace) in self._covered:
            return False
        self._covered.add(id(namespace))
        for names in (vars(math), namespace):
            for name in [name for name in names if id(names[name]) in _MATH_FUNCTIONS]:
                self._bind(names, name, _math_stand_in(names[name]))
        for type_ in (float, int):
            if type_.__name__ not in namespace:
                self._bind(namespace, type_.__name__, _class_stand_in(type_, _converted))
        return True

    def _bind(self, namespace: dict[str, Any], name: str, stand_in: object) -> None:
        if name in namespace:
            self.callback(namespace.__setitem__, name, namespace[name])
        else:
            self.callback(namespace.pop, name)
        namespace[name] = stand_in


def _limits(original: type, dtype: Plain) -> Limits:
    return Limits(f"torch.{original.__name__}({{}})", dtype._value)


def _converted(original: type, number: Plain) -> Plain:
    return call_on_numbers(original.__name__, [number], original)


def _math_stand_in(original: Callable[..., object]) -> Callable[..., object]:
    name = f"math.{_MATH_FUNCTIONS[id(original)]}"

    def call(*arguments: object, **keywords: object) -> object:
        if keywords or Plain not in map(type, arguments):
            return original(*arguments, **keywords)
        return call_on_numbers(name, arguments, int if name in _INTEGER_RESULTS else float)

    return call


def _class_stand_in(original: type, on_proxy: Callable[[type, Plain], object]) -> type:
    """Returns a class that acts as `original` does, also in `isinstance`, unless it is called with a proxy."""

    class Forwarding(type):
        def __call__(cls, *arguments: Any, **keywords: object) -> object:
            if len(arguments) == 1 and type(arguments[0]) is Plain:
                return on_proxy(original, arguments[0])
            return original(*arguments, **keywords)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

        def __subclasscheck__(cls, subclass: type) -> bool:
            return issubclass(subclass, original)

        def __getattr__(cls, name: str) -> object:
            return getattr(original, name)

    return Forwarding(original.__name__, (), {})
