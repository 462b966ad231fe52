"""Evenly spaced moments of a recording whose length is not known yet."""

from typing import Generic, TypeVar

T = TypeVar("T")


class Spaced(Generic[T]):
    """Keeps every so many seconds, at a spacing that doubles whenever there are too many."""

    def __init__(self, most: int) -> None:
        self.kept: list[tuple[float, T]] = []
        self._most, self._spacing = most, 1

    def wants(self, time: float) -> bool:
        return time % self._spacing == 0

    def keep(self, time: float, item: T) -> None:
        self.kept.append((time, item))
        if len(self.kept) > self._most:
            self.kept, self._spacing = self.kept[::2], 2 * self._spacing
