"""The sheets of Excel and OpenDocument workbooks, as text."""

import io
import zipfile
import zlib
from collections.abc import Iterator

import polars as pl

from salfast.errors import InputError

SIGNATURES = b"PK\3\4", b"\xd0\xcf\x11\xe0"
MAX_UNPACKED_BYTES, MAX_CELLS = 2 << 30, 50_000_000
_BROKEN_ZIP = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError
_FILLED_CELL = r""" r=["'][A-Za-z]+[0-9]+["'][^<>/]*>"""


def sheets(path: str, content: bytes) -> Iterator[pl.DataFrame]:
    """Each sheet's cells, from its first row on."""
    import fastexcel

    try:
        if content.startswith(SIGNATURES[0]):
            _check_size(path, zipfile.ZipFile(io.BytesIO(content)))
        book = fastexcel.read_excel(content)
        for number in range(len(book.sheet_names)):
            sheet = book.load_sheet(number, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width:
                yield pl.DataFrame(sheet)
    except InputError:
        raise
    except BaseException as error:
        # Rust's panics have no class that can be imported.
        panic = type(error).__name__ == "PanicException"
        if not (panic or isinstance(error, (fastexcel.FastExcelError, *_BROKEN_ZIP))):
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(path, f"not a readable workbook: {cause}") from None


def _check_size(path: str, archive: zipfile.ZipFile) -> None:
    """The reader allocates the rectangle around a sheet's cells, and aborts if that fails."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        limit = f"{MAX_UNPACKED_BYTES >> 30} GB"
        raise InputError(path, f"unpacks to more than the limit of {limit}: save it as CSV")
    for member in archive.infolist():
        rows, columns, text = 0.0, 0, ""
        with archive.open(member) as file:
            while chunk := file.read(1 << 24):
                text = text[-200:] + chunk.decode("latin-1")
                cells = pl.Series([text]).str.extract_all(_FILLED_CELL)[0].str.slice(4)
                numbers = cells.str.extract("[0-9]+", 0).cast(pl.Float64)
                letters = cells.str.extract("[A-Za-z]+", 0).drop_nulls().unique()
                rows = numbers.fill_null(0).to_numpy().max(initial=rows)
                columns = max([columns, *map(_column_number, letters)])
        if rows * columns > MAX_CELLS:
            cause = f"a sheet spans {rows:,.0f} rows and {columns:,} columns"
            raise InputError(
                path, f"{cause}, over the limit of {MAX_CELLS:,} cells: delete any stray cell"
            )


def _column_number(letters: str) -> int:
    return sum(26**i * (ord(letter) - 64) for i, letter in enumerate(letters.upper()[:-9:-1]))
