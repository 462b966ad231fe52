"""The public names and their docstrings: `python docs/api.py > docs/api.md`."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import salfast

INTRODUCTION = """# API reference

The public names, as `docs/api.py` lists them. `help(NAME)` has the types and the rest."""


def lines() -> Iterator[str]:
    yield INTRODUCTION
    for package in salfast.__all__:
        module = getattr(salfast, package)
        yield f"\n## salfast.{package}\n\n{_summary(module)}\n"
        for name in getattr(module, "__all__", None) or _own(module, module.__name__):
            thing = getattr(module, name)
            if not callable(thing) or not thing.__module__.startswith("salfast"):
                yield f"- `{name}`"
                continue
            yield _entry(name, thing)
            if inspect.isclass(thing):
                for member in _own(thing, thing.__module__):
                    yield "  " + _entry(f".{member}", getattr(thing, member))


def _own(holder: Any, module: str) -> list[str]:
    return [
        name
        for name, thing in inspect.getmembers(holder, callable)
        if not name.startswith(("_", "set_")) and getattr(thing, "__module__", None) == module
    ]


def _entry(name: str, thing: Any) -> str:
    plain = inspect.isclass(thing) and issubclass(thing, Exception)
    return f"- `{name}{'' if plain else _arguments(thing)}` {_summary(thing)}".rstrip()


def _arguments(function: Callable[..., Any]) -> str:
    shown = []
    for parameter in inspect.signature(function).parameters.values():
        short = isinstance(parameter.default, str | float | int | None | type(parameter.empty))
        if parameter.name != "self" and not parameter.name.startswith("_"):
            default = parameter.default if short else ...
            shown.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def _summary(thing: Any) -> str:
    text = inspect.cleandoc(thing.__doc__ or "").split("\n\n")[0]
    generated = text.startswith((f"{getattr(thing, '__name__', '')}(", ">>>"))
    return "" if generated else " ".join(text.split())


if __name__ == "__main__":
    print("\n".join(lines()))
