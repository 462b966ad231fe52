"""Tables as users save them: CSV with any separator, Excel, Parquet, or a data frame."""

import codecs
import contextlib
import csv
import gzip
import io
import itertools
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from salfast.errors import InputError, OptionError, cause_of
from salfast.io.files import AnyPath, stat_input

#: A path, or a polars or pandas DataFrame.
Source = AnyPath | pl.DataFrame | Any
Names = Mapping[str, Sequence[str]]
MAX_BYTES = 4 << 30

_SEPARATORS = ",;\t|"
_SPREADSHEETS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_HEADER_WITHIN = 30
_ABSENT = r"(?i)^(na|n/a|#n/a|nan|null|none|absent|[-–.?]+)$"


@dataclass(frozen=True)
class Table:
    name: str
    """The path, or what the data frame stands for."""
    rows: pl.DataFrame
    """Without empty rows. Text is stripped, and an empty cell is null."""
    numbers: pl.Series
    """Where each row stands in the file, counted from 1."""
    empty_rows: int = 0

    def candidates(self, usual: Iterable[str]) -> list[str]:
        """The columns that have one of the usual names, in the order of those names."""
        columns = [(plain(column), column) for column in self.rows.columns]
        return [column for name in usual for key, column in columns if key == plain(name)]

    def find(self, role: str, usual: Iterable[str], chosen: str | None = None) -> str | None:
        """The user's choice of column, else the first with a usual name and some content."""
        if chosen is None:
            filled = (c for c in self.candidates(usual) if self.rows[c].is_not_null().any())
            return next(filled, None)
        matches = [chosen] if chosen in self.rows.columns else self.candidates([chosen])
        if not matches:
            raise self.error(f"no column {chosen!r} for the {role}; it has {self.listing}")
        return matches[0]

    def require(self, role: str, usual: Sequence[str], option: str | None = None) -> str:
        column = self.find(role, usual)
        if column is None:
            advice = f"name it with {option}" if option else f"call it {usual[0]!r}"
            raise self.error(f"no {role} column among {self.listing}: {advice}")
        return column

    def text(self, column: str) -> pl.Series:
        """A column of names or ids. A spreadsheet's 17.0 is the log's 17."""
        values = self.rows[column]
        if values.dtype.is_nested():
            raise self.error(f"the column {column!r} holds lists or records, not names")
        # Pasted text has no-break spaces, and macOS spells accents as two characters.
        text = (
            values.cast(pl.String).str.replace_all("\xa0", " ", literal=True).str.normalize("NFC")
        )
        return text.str.strip_suffix(".0") if values.dtype.is_float() else text

    def floats(self, column: str) -> pl.Series:
        """A column as numbers, with a decimal point or comma. Cells that are neither are null."""
        values = self.rows[column]
        if values.dtype != pl.String:
            return values.cast(pl.Float64, strict=False).fill_nan(None)
        text = values.str.replace_all(r"[\s%']", "").str.replace("\u2212", "-")
        if text.str.contains(r"^[-+]?\d*,(\d{1,2}|\d{4,})$|^[-+]?0,|\.\d{3},").any():
            text = text.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".")
        elif text.str.contains(r",\d{3}[.,]").any() or text.str.contains(r"\.\d").any():
            text = text.str.replace_all(r",(\d{3})\b", "$1")
        elif (doubtful := text.str.contains(r"^[-+]?\d+,\d{3}$")).any():
            raise self.error_at(doubtful, column, "could have a decimal or a thousands comma")
        return text.cast(pl.Float64, strict=False).fill_nan(None)

    def absent(self, column: str) -> pl.Series:
        """Which cells are empty, or say so as statistics packages and people do."""
        return self.text(column).str.contains(_ABSENT).fill_null(True)

    def measures(self, column: str) -> pl.Series | None:
        """The numbers in a column that is mostly numbers, where any other text is an error."""
        if self.rows[column].dtype.is_temporal():
            return None
        numbers, absent = self.floats(column), self.absent(column)
        if numbers.count() * 2 <= (~absent).sum():
            return None
        if (odd := ~numbers.is_finite().fill_null(False) & ~absent).any():
            raise self.error_at(odd, column, "is not a number")
        return numbers

    def value_columns(self, besides: Iterable[str | None]) -> list[str]:
        """The other columns, less those that are empty or that number or name the rows."""
        return [
            column
            for column in self.rows.columns
            if column not in besides
            and self.rows[column].count()
            and not re.fullmatch(
                r"id|index|row|no|nr|column1|unnamed0|.+[ _]id",
                re.sub(r"(?<=column|nnamed)\W+|[()]", "", column.casefold()),
            )
        ]

    def filled(self, column: str) -> pl.Series:
        if (empty := self.rows[column].is_null()).any():
            raise self.error_at(empty, column, "is empty")
        return self.text(column)

    def one_each(self, rows: pl.DataFrame, ids: str) -> pl.DataFrame:
        """One row for each id in the first column. Repeats must agree where both have a value."""
        key = rows.columns[0]
        for column in rows.columns[1:]:
            if (
                clash := rows.select(
                    pl.col(column).drop_nulls().n_unique().over(key) > 1
                ).to_series()
            ).any():
                raise self.error_at(clash, ids, f"has several rows that differ in {column!r}")
        return rows.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().first())

    @property
    def listing(self) -> str:
        names = [repr(column[:40]) for column in self.rows.columns]
        return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")

    def error(self, cause: str) -> InputError:
        return InputError(self.name, cause)

    def error_at(self, where: pl.Series, column: str, cause: str) -> InputError:
        """Names the first row in which `where` holds."""
        row = int(where.arg_true()[0])
        value = str(self.rows[column][row] or "")[:60]
        return self.error(f"row {self.numbers[row]}: {value!r} in {column!r} {cause}")


def name_of(source: Source, what: str) -> str:
    """What messages call a source: its path, or for a data frame `what`."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else what


def plain(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_table(
    source: Source, usual: Iterable[str], what: str, encoding: str | None = None
) -> Table:
    """Reads a table whose header has some of the `usual` names. `what` names a data frame."""
    if not isinstance(source, str | os.PathLike):
        return tidy(what, as_frame(source, what), first_row=1)
    return parse_table(os.fspath(source), read_bytes(source), usual, encoding)


@contextlib.contextmanager
def opened(path: AnyPath) -> Iterator[io.BufferedIOBase]:
    """A file to read, unpacked if its name ends in .gz. What goes wrong is an `InputError`."""
    stat_input(path)
    try:
        with (gzip.open if os.fspath(path).lower().endswith(".gz") else open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(path, cause_of(error)) from None


def read_bytes(path: AnyPath) -> bytes:
    content, size = io.BytesIO(), stat_input(path).st_size
    with opened(path) as file:
        while (size := max(size, content.tell())) <= MAX_BYTES:
            if not content.write(file.read(1 << 24)):
                return content.getvalue()
    raise InputError(path, f"larger than the limit of {MAX_BYTES >> 30} GB: split it")


def decode(path: str, content: bytes, encoding: str | None) -> str:
    try:
        return content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise OptionError(f"encoding: {encoding!r} is not known") from None
    except UnicodeError:
        cause = f"not {encoding or 'UTF-8'} text: save it as UTF-8, or name its --encoding"
        raise InputError(path, f"{cause} (such as cp1252 or utf-16)") from None


def parse_table(path: str, content: bytes, usual: Iterable[str], encoding: str | None) -> Table:
    known = {plain(name) for name in usual}
    try:
        if content.startswith(b"PAR1"):
            return tidy(path, pl.read_parquet(content), first_row=1)
        if content.startswith(_SPREADSHEETS):
            return _spreadsheet(path, content, known)
        return _separated(path, decode(path, content, encoding), known)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(path, f"cannot be read as a table: {str(error).splitlines()[0]}") from None


def _header(rows: Sequence[Sequence[str | None]], known: set[str]) -> tuple[tuple[int, int], int]:
    """How like a header the likeliest row is, and its index. Titles may stand above it."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    scores = [
        (
            len({plain(cell) for cell in cells} & known) * (len(cells) > 1 or width == 1),
            # R and pandas leave the heading of their row names blank.
            min(len(cells) + (len(row) == len(cells) + 1 > 2 and not row[0]), width),
        )
        for cells, row in zip(filled, rows, strict=True)
    ]
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def _separated(path: str, text: str, known: set[str]) -> Table:
    text = re.sub("\r\n?", "\n", text) if "\r" in text else text
    head = text[: 1 << 20].split("\n", 4 * _HEADER_WITHIN)[: 4 * _HEADER_WITHIN]
    options: list[tuple[tuple[int, int], int, str, list[str], int]] = []
    for separator in _SEPARATORS:
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        rows = [(row, reader.line_num) for row in itertools.islice(reader, _HEADER_WITHIN)]
        score, index = _header([row for row, _ in rows], known)
        options.append((score, -len(options), separator, *rows[index]))
    *_, separator, names, line = max(options)
    if not any(names):
        raise InputError(path, "the file has no header")

    body = text.split("\n", line)[line:]
    if separator != "\t" and any(f'{separator} "' in row for row in head):  # typed by hand
        rewritten = io.StringIO()
        rows_read = csv.reader(
            io.StringIO("".join(body)), delimiter=separator, skipinitialspace=True
        )
        csv.writer(rewritten, delimiter=separator, lineterminator="\n").writerows(rows_read)
        body = [rewritten.getvalue()]
    # One more column than the header has shows the rows that have too many cells.
    columns = [str(i) for i in range(len(names) + 1)]
    content = (separator.join(columns) + "\n" + "".join(body)).encode()
    cells = pl.read_csv(
        content, separator=separator, infer_schema=False, truncate_ragged_lines=True
    )
    extra = cells[:, -1].str.strip_chars().str.len_bytes() > 0
    if extra.any():
        row = line + 1 + int(extra.arg_true()[0])
        raise InputError(
            path, f"row {row} has more cells than the header: is a {separator!r} unquoted?"
        )
    return tidy(path, _named(cells[:, :-1], names), first_row=line + 1)


def _spreadsheet(path: str, content: bytes, known: set[str]) -> Table:
    import fastexcel

    try:
        book, options = fastexcel.read_excel(content), list[tuple[tuple[int, int], int, int]]()
        for sheet in range(len(book.sheet_names)):
            top = book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=_HEADER_WITHIN, dtypes="string"
            )
            score, index = _header(pl.DataFrame(top).rows() if top.width else [], known)
            options.append((score, -sheet, index))
        score, sheet, index = max(options)
        if score[0] and sum(other[0] == score for other in options) > 1:
            raise InputError(path, "several sheets could be the table: save the right one alone")
        whole = book.load_sheet(-sheet, header_row=None, skip_rows=0, dtypes="string")
    except fastexcel.FastExcelError as error:
        raise InputError(path, f"not a readable workbook: {str(error).splitlines()[0]}") from None
    if not score[1]:
        raise InputError(path, "the workbook is empty")
    cells = pl.DataFrame(whole)
    return tidy(path, _named(cells[index + 1 :], cells.row(index)), first_row=index + 2)


def _named(cells: pl.DataFrame, header: Sequence[str | None]) -> pl.DataFrame:
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = (cell or "").strip()
        names.append(name if name and name not in names else f"{name} (column {number})".strip())
    cells.columns = names
    # Exports that were joined repeat their header.
    repeated = pl.all_horizontal(
        pl.nth(i).str.strip_chars().str.strip_prefix(codecs.BOM_UTF8.decode()).fill_null("")
        == (cell or "").strip()
        for i, cell in enumerate(header)
    )
    return cells.select(pl.when(~repeated).then(pl.all()).name.keep())


def as_frame(frame: Any, what: str) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if not hasattr(frame, "isna"):
        raise TypeError(f"{what}: expected a path or a DataFrame, got {type(frame)}")
    # polars converts pandas' text only with pyarrow, which need not be installed.
    columns = []
    for name, column in frame.items():
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_localize(None)
        if column.dtype.kind in "biufM" and not column.isna().any():
            columns.append(pl.Series(str(name), column.to_numpy()))
        else:
            values = column.astype(object).where(column.notna(), None).tolist()
            columns.append(pl.Series(str(name), values, strict=False))
    return pl.DataFrame(columns)


def tidy(name: str, cells: pl.DataFrame, first_row: int) -> Table:
    text = pl.col(pl.String).str.strip_chars()
    cells = cells.with_columns(pl.when(text != "").then(text).name.keep())
    if not cells.width:
        raise InputError(name, "the table has no columns")
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not filled.any():
        raise InputError(name, "the table has no rows")
    return Table(name, cells.filter(filled), filled.arg_true() + first_row, int((~filled).sum()))
