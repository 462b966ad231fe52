"""Participants' names, as the parts of a study spell them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from salfast.errors import printable
from salfast.gain.problems import Problems
from salfast.io.tables import folded


class Ids:
    """Spreadsheets change letter case and drop leading zeros."""

    def __init__(self, names: Iterable[str], problems: Problems) -> None:
        self.names, self._problems = set[str](), problems
        self._alike: dict[str, list[str]] = defaultdict(list)
        self.add_all(names)

    def known(self, name: str) -> str | None:
        if (name := unicodedata.normalize("NFC", name)) in self.names:
            return name
        if len(alike := self._alike.get(_key(name), [])) != 1:
            return None
        self._problems.add("spelt with other capitals or leading zeros in some files", alike[0])
        return alike[0]

    def add_all(self, names: Iterable[str]) -> dict[str, str]:
        """Whom each stands for. Those that are new are not taken for one another."""
        found = {name: self.known(name) or unicodedata.normalize("NFC", name) for name in names}
        for name in set(found.values()) - self.names:
            self.names.add(name)
            self._alike[_key(name)].append(name)
        return found

    def add(self, name: str) -> str:
        return self.add_all([name])[name]

    def of_file(self, path: str, folder: str | None) -> str:
        """From the name of a file, such as p07_log.csv, or of its folder below `folder`."""
        top = Path(os.path.relpath(path, folder)).parts[0] if folder else os.path.basename(path)
        is_file = top == os.path.basename(path)
        stem = printable(Path(top.removesuffix(".gz")).stem if is_file else top)
        if name := self.known(stem):
            return name
        text = folded(stem)
        gaps = [gap.start() for gap in re.finditer(r"[\W_]", text)]
        parts = {text[a + 1 : b] for a in (-1, *gaps) for b in (*gaps, len(text)) if a + 1 < b}
        within = {
            name
            for part in parts
            for name in self._alike.get(_key(part), ())
            if folded(name) == part
        }
        return within.pop() if len(within) == 1 else self.add(stem)


def _key(name: str) -> str:
    return folded(name).lstrip("0")
