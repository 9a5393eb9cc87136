"""A mapping of bounded size, for all that the stand-in remembers between requests."""

from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedDict(Generic[K, V]):
    """Drops its oldest entries once their sizes add up to more than its capacity."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def get(self, key: K) -> V | None:
        return self._entries[key][0] if key in self._entries else None

    def remove(self, key: K) -> None:
        if key in self._entries:
            self._free += self._entries.pop(key)[1]

    def put(self, key: K, value: V, size: int = 1) -> None:
        self.remove(key)
        self._entries[key] = value, size
        self._free -= size
        while self._free < 0:
            _, (_, freed) = self._entries.popitem(last=False)
            self._free += freed
