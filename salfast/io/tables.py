"""Tables as users save them: CSV with any separator, Excel, Parquet, or a data frame."""

import codecs
import contextlib
import csv
import functools
import gzip
import io
import itertools
import os
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from salfast.errors import InputError, OptionError, cause_of
from salfast.io import workbooks
from salfast.io.files import AnyPath, stat_input

#: A path, or a polars or pandas DataFrame.
Source = AnyPath | pl.DataFrame | Any
Names = Mapping[str, Sequence[str]]
MAX_BYTES, MAX_CELLS, MAX_COLUMNS = 4 << 30, 300_000_000, 20_000
#: How many times its size a large .gz file may unpack to. Real logs reach about 50.
MAX_EXPANSION = 250

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_PATTERN = r"(?s)\*|\^.*\$"  # polars takes such a name for a choice of columns
_ABSENT = r"(?i)^(na|n/a|#n/a|nan|null|none|absent|[-–.?]+)$"
_DECIMAL_COMMA = r"^[-+]?\d*,(\d{1,2}|\d{4,})$|^[-+]?0,\d+$|\.\d{3},\d+$|,\d+[eE][-+]?\d+$"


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
        return [column for name in usual for column in self._by_plain_name.get(plain(name), ())]

    @functools.cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for column in self.rows.columns:
            columns.setdefault(plain(column), []).append(column)
        return columns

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
            if empty := self.candidates(usual):
                raise self.error(f"the {role} column {empty[0]!r} is empty")
            advice = f"name it with {option}" if option else f"call it {usual[0]!r}"
            raise self.error(f"no {role} column among {self.listing}: {advice}")
        return column

    def text(self, column: str) -> pl.Series:
        """A column of names or ids. A spreadsheet's 17.0 is the log's 17."""
        values = self.rows[column]
        if values.dtype.is_nested():
            raise self.error(f"the column {column!r} holds lists or records, not names")
        text = normalised(values.cast(pl.String))
        # One missing id makes pandas write all the others as floats.
        if values.dtype.is_float() or (
            text.str.ends_with(".0").all() and text.str.contains(r"^-?\d+\.0$").all()
        ):
            return text.str.strip_suffix(".0")
        return text

    def labels(self, column: str) -> pl.Series:
        """A column of categories. Those that differ only in letter case take the first spelling."""
        label = pl.first()
        return (
            self.text(column).to_frame().select(label.first().over(label.str.to_lowercase()))[:, 0]
        )

    def floats(self, column: str) -> pl.Series:
        """A column as numbers, with a decimal point or comma. Cells that are neither are null."""
        values = self.rows[column]
        if values.dtype.is_nested():
            raise self.error(f"the column {column!r} holds lists or records, not numbers")
        if values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
            return values.cast(pl.Float64, strict=False).fill_nan(None)
        text = values.cast(pl.String)
        if (numbers := text.cast(pl.Float64, strict=False)).count() < text.count():
            text = text.str.replace_all(r"[\s%'\u2019]", "").str.replace("\u2212", "-")
            if text.str.contains(_DECIMAL_COMMA).any():
                text = text.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".")
                return text.cast(pl.Float64, strict=False).fill_nan(None)
            if text.str.contains(r",\d{3}[.,]|\.\d").any():
                text = text.str.replace_all(r",(\d{3})\b", "$1")
            elif (doubtful := text.str.contains(r"^[-+]?\d+,\d{3}$")).any():
                raise self.error_at(doubtful, column, "could have a decimal or a thousands comma")
            numbers = text.cast(pl.Float64, strict=False)
        self._refuse_thousands_points(column, text)
        return numbers.fill_nan(None)

    def _refuse_thousands_points(self, column: str, text: pl.Series) -> None:
        """1.200 is doubtful beside a bare 900, or beside another column's decimal commas."""
        grouped = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"
        pointed = text.filter(text.str.contains(".", literal=True))
        if pointed.is_empty() or not all(
            part.str.contains(grouped).all() for part in (pointed[:20], pointed)
        ):
            return
        padded = pointed.str.ends_with("0").any() and text.str.contains(r"^[1-9]\d\d$").any()
        if padded or self._has_decimal_commas:
            cause = "could have a decimal or a thousands point"
            raise self.error_at(text.str.contains(grouped), column, cause)

    @functools.cached_property
    def _has_decimal_commas(self) -> bool:
        columns = self.rows.head(200).select(pl.col(pl.String))
        return any(column.str.contains(_DECIMAL_COMMA).any() for column in columns)

    def absent(self, column: str) -> pl.Series:
        """Which cells are empty, or say so as statistics packages and people do."""
        return self.text(column).str.contains(_ABSENT).fill_null(True)

    def measures(self, column: str) -> pl.Series | None:
        """The numbers in a column that is mostly numbers, where any other text is an error."""
        if self.rows[column].dtype.is_temporal():
            return None
        numbers, absent = self.floats(column), self.absent(column)
        # Accountants' negatives, or grades such as 2-, must not hide a column of numbers.
        marked = self.text(column).str.contains(r"^\(\d[\d.,]*\)$|^\d[\d.,]*[-+]$")
        if not numbers.count() or (numbers.count() + marked.sum()) * 2 <= (~absent).sum():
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


def folded(name: str) -> str:
    """Without letter case, and with accents as one character, which on macOS they are not."""
    return unicodedata.normalize("NFC", name).casefold()


def normalised(text: pl.Series) -> pl.Series:
    """Pasted text has no-break spaces, and macOS spells accents as two characters."""
    if (text.str.len_bytes() == text.str.len_chars()).all():
        return text
    return text.str.replace_all("\xa0", " ", literal=True).str.normalize("NFC")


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


def chunks(path: AnyPath, size: int = 1 << 24) -> Iterator[bytes]:
    """The unpacked content, piece by piece."""
    with opened(path) as file:
        packed = getattr(file, "fileobj", file)
        while chunk := file.read(size):
            if file.tell() > max(packed.tell() * MAX_EXPANSION, 1 << 26):
                cause = f"unpacks to over {MAX_EXPANSION} times its size, which is the limit"
                raise InputError(path, f"{cause}: if it is sound, unpack it first")
            yield chunk


def read_bytes(path: AnyPath, most: int = MAX_BYTES) -> bytes:
    """The unpacked content, if it has no more than `most` bytes."""
    check_bytes(path, stat_input(path).st_size, most)
    content = io.BytesIO()
    for chunk in chunks(path):
        check_bytes(path, content.tell() + len(chunk), most)
        content.write(chunk)
    return content.getvalue()


def check_bytes(path: AnyPath, size: int, most: int) -> None:
    if size > most:
        limit = f"{most / 2**30:g} GB" if most >> 30 else f"{most / 2**20:g} MB"
        raise InputError(path, f"larger than the limit of {limit}")


def check_cells(path: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(path, f"{columns:,} columns are over the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        cause = f"{rows:,} rows of {columns:,} columns are over the limit of {MAX_CELLS:,} cells"
        raise InputError(path, cause)


@contextlib.contextmanager
def decoding(path: AnyPath, encoding: str | None) -> Iterator[str]:
    """The codec to use. What goes wrong with it becomes advice."""
    codec = encoding or "utf-8-sig"
    try:
        "a".encode(codec)
    except (LookupError, ValueError):
        raise OptionError(f"encoding: {encoding!r} is not known") from None
    try:
        yield codec
    except UnicodeError:
        cause = f"not {encoding or 'UTF-8'} text: save it as UTF-8, or name its --encoding"
        raise InputError(path, f"{cause} (such as cp1252 or utf-16)") from None


def decode(path: str, content: bytes, encoding: str | None) -> str:
    with decoding(path, encoding) as codec:
        return content.decode(codec)


def parse_table(path: str, content: bytes, usual: Iterable[str], encoding: str | None) -> Table:
    known = {plain(name) for name in usual}
    try:
        if content.startswith(b"PAR1"):
            query = pl.scan_parquet(content)
            check_cells(path, query.select(pl.len()).collect().item(), len(query.collect_schema()))
            return tidy(path, query.collect(), first_row=1)
        if content.startswith(workbooks.SIGNATURES):
            return _spreadsheet(path, content, known)
        return _separated(path, decode(path, content, encoding).encode(), known)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(path, f"cannot be read as a table: {cause}") from None


def with_newlines(content: bytes) -> bytes:
    """With Windows' and old Macs' line ends as Unix has them."""
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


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


def _separated(path: str, content: bytes, known: set[str]) -> Table:
    content = with_newlines(content)
    top = content[: 1 << 20].decode(errors="ignore")
    head = top.split("\n", 4 * _HEADER_WITHIN)[: 4 * _HEADER_WITHIN]
    options: list[tuple[tuple[int, int], int, str, list[str], int]] = []
    for separator in _SEPARATORS:
        reader, rows = csv.reader(head, delimiter=separator, skipinitialspace=True), []
        with contextlib.suppress(csv.Error):  # to the wrong separator, a row is one huge cell
            for row in itertools.islice(reader, _HEADER_WITHIN):
                rows.append((row, reader.line_num))
        if rows:
            score, index = _header([row for row, _ in rows], known)
            options.append((score, -len(options), separator, *rows[index]))
    if not options or not any(max(options)[3]):
        raise InputError(path, "the file has no header")
    *_, separator, names, line = max(options)
    check_cells(path, content.count(b"\n") - line, len(names))

    body = memoryview(content)[sum(len(row.encode()) + 1 for row in head[:line]) :]
    if separator != "\t" and any(f'{separator} "' in row for row in head):  # typed by hand
        rewritten = io.StringIO()
        rows_read = csv.reader(
            io.StringIO(str(body, "utf-8", "replace")), delimiter=separator, skipinitialspace=True
        )
        csv.writer(rewritten, delimiter=separator, lineterminator="\n").writerows(rows_read)
        body = memoryview(rewritten.getvalue().encode())
    # One more column than the header has shows the rows that have too many cells.
    content = separator.join(map(str, range(len(names) + 1))).encode() + b"\n" + body
    del body
    cells = pl.read_csv(
        content, separator=separator, infer_schema=False, truncate_ragged_lines=True
    )
    extra = cells[:, -1].str.strip_chars().str.len_bytes() > 0
    if extra.any():
        row_number = line + 1 + int(extra.arg_true()[0])
        raise InputError(
            path, f"row {row_number} has more cells than the header: is a {separator!r} unquoted?"
        )
    return _under_header(path, cells.drop(cells.columns[-1]), names, first_row=line + 1)


def _spreadsheet(path: str, content: bytes, known: set[str]) -> Table:
    best, index, cells, tied = (0, 0), 0, pl.DataFrame(), False
    for sheet in workbooks.sheets(path, content):
        score, header = _header(sheet.head(_HEADER_WITHIN).rows(), known)
        if score > best:
            best, index, cells, tied = score, header, sheet, False
        elif score == best:
            tied = True
    if tied and best[0]:
        raise InputError(path, "several sheets could be the table: save the right one alone")
    if not best[1]:
        raise InputError(path, "the workbook is empty")
    return _under_header(path, cells[index + 1 :], cells.row(index), first_row=index + 2)


def _under_header(
    path: str, cells: pl.DataFrame, header: Sequence[str | None], first_row: int
) -> Table:
    headings, names = [(cell or "").strip() for cell in header], dict[str, None]()
    for number, name in enumerate(headings, 1):
        while not name or name in names or re.fullmatch(_PATTERN, name):
            name = f"{name} (column {number})".strip()
        names[name] = None
    cells.columns = list(names)
    # Exports that were joined repeat their header.
    repeats = pl.repeat(True, len(cells), eager=True)
    for column, heading in zip(cells, headings, strict=True):
        text = column.str.strip_chars().str.strip_prefix(codecs.BOM_UTF8.decode())
        repeats &= text.fill_null("") == heading
        if not repeats.any():
            return tidy(path, cells, first_row)
    return tidy(path, cells.select(pl.when(~repeats).then(pl.all()).name.keep()), first_row)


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
    def stripped(column: pl.Series) -> pl.Series:
        text = column.str.strip_chars()
        return text.set(empty.fill_null(False), None) if (empty := text == "").any() else text

    if odd := [column for column in cells.columns if re.fullmatch(_PATTERN, column)]:
        cells = cells.rename({column: f"{column} (column)" for column in odd})
    cells = pl.DataFrame([stripped(c) if c.dtype == pl.String else c for c in cells])
    if not cells.width:
        raise InputError(name, "the table has no columns")
    filled = functools.reduce(pl.Series.__or__, (column.is_not_null() for column in cells))
    if not filled.any():
        raise InputError(name, "the table has no rows")
    return Table(name, cells.filter(filled), filled.arg_true() + first_row, int((~filled).sum()))
