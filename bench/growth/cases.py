"""What a case of the growth sweep is."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple


class Case(NamedTuple):
    prepare: Callable
    sizes: tuple[int, int, int]
    unit: str


CASES: dict[str, Case] = {}


def case(name, unit, tiny, usual):
    """Registers a generator of (size, empty folder) that makes inputs and yields the work.

    The work is a function without arguments, or the list of a salfast command's arguments. The
    size counts work, not input: pairs rather than sequences where all pairs are compared.
    """

    def register(prepare):
        CASES[name] = Case(contextlib.contextmanager(prepare), (tiny, usual, 10 * usual), unit)
        return prepare

    return register
