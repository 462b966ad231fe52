"""Deferred imports, so that a caller pays only for the libraries that it uses."""

from collections.abc import Callable
from importlib import import_module


def on_first_use(package: str, exports: dict[str, list[str]]) -> Callable[[str], object]:
    """A module `__getattr__` that serves each submodule in `exports`, and the names under it."""

    def lookup(name: str) -> object:
        for module, names in exports.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
            if name == module:
                return import_module(f"{package}.{module}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return lookup
