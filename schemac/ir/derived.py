"""Helpers for attributes that an immutable value computes once from its fields, on first use or at construction."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from attrs import field

T = TypeVar("T")


assign = object.__setattr__  # sets a field of a frozen value


def eager() -> Any:
    """Declares a field that `__attrs_post_init__` computes, for what every pass reads. A property would be slow."""
    return field(init=False, eq=False, repr=False)


class derived(Generic[T]):
    """A property that is computed on first use and then cached.

    It replaces `functools.cached_property`, which in Python 3.11 has a class-wide lock on which threads can deadlock.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]  # looked up on the class, as help() does
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
