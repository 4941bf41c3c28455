"""A cached property with no lock. In Python 3.11 all instances share one, so campaigns would queue."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class once(Generic[Value]):
    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    def __get__(self, instance: object, owner: object = None) -> Value:
        found: Value = instance.__dict__.setdefault(self._make.__name__, self._make(instance))
        return found
