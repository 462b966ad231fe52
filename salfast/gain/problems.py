"""What is missing or wrong in a study, with whom or which file it concerns."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping

import polars as pl

from salfast.errors import printable
from salfast.report.recordings import counted

_Key = tuple[str | None, str | None, str]


class Problems:
    def __init__(self) -> None:
        self._rows: dict[_Key, bool] = {}
        self._announced = 0

    def add(
        self,
        problem: str,
        participant: str | None = None,
        file: str | None = None,
        failed: bool = False,
    ) -> None:
        """`failed` is for a file that is there but cannot be used."""
        self._rows[participant, file and printable(file), problem] = failed

    def add_dropped(self, dropped: Mapping[str, int], file: str) -> None:
        for why, count in dropped.items():
            if why != "empty row":
                self.add(f"{counted(count, 'row')} dropped ({why})", file=file)

    @property
    def table(self) -> pl.DataFrame:
        schema = {"participant": str, "file": str, "problem": str, "failed": bool}
        return pl.DataFrame(
            [(*k, failed) for k, failed in self._rows.items()], schema, orient="row"
        )

    @property
    def lines(self) -> list[str]:
        """One for each kind of problem, which names everyone who has it."""
        return self._lines(self._rows)

    @property
    def counts(self) -> list[str]:
        """`lines` without names, and without why a file failed, which may quote it."""
        found = Counter(
            ("could not be used" if failed else problem, "file" if file else "participant")
            for (_, file, problem), failed in self._rows.items()
        )
        return [f"{counted(n, noun)}: {problem}" for (problem, noun), n in found.items()]

    def announce(self) -> None:
        """Logs those that have not been logged yet."""
        for line in self._lines(list(self._rows)[self._announced :]):
            logging.getLogger("salfast").warning("%s", line)
        self._announced = len(self._rows)

    @staticmethod
    def _lines(rows: Iterable[_Key]) -> list[str]:
        names: dict[str, list[str]] = {}
        for participant, file, problem in rows:
            names.setdefault(problem, []).append(file or printable(participant or ""))
        return [f"{', '.join(each)}: {problem}" for problem, each in names.items()]
