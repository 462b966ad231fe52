import datetime as dt
import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from salfast import io
from salfast.errors import InputError
from salfast.io import subtitles, tables, workbooks
from salfast.io.tables import read_table
from salfast.io.times import TimeOptions, parse_times, seconds_of

LOG = b"user,page,time\na,p,1\n"


def table_of(**columns):
    return read_table(pl.DataFrame(columns), [], "table")


def test_ids_that_pandas_wrote_as_floats():
    table = table_of(ids=["17.0", None], sections=["1.0", "1.1"])
    assert table.text("ids").to_list() == ["17", None]
    assert table.text("sections").to_list() == ["1.0", "1.1"]


def test_labels_have_one_spelling():
    assert table_of(x=["Maths", "art", "MATHS"]).labels("x").to_list() == ["Maths", "art", "Maths"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": ["1.200", "900"]}, "thousands point"),
        ({"x": ["1.234", "2.345"], "y": ["0,5", "1,5"]}, "thousands point"),
        ({"x": ["1,200", "900"]}, "thousands comma"),
        ({"x": ["(1.5)", "2", "0.5-"]}, r"row 1: '\(1.5\)' in 'x' is not a number"),
    ],
)
def test_doubtful_numbers_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        table_of(**columns).measures("x")


@pytest.mark.parametrize("cells", [["1.200", "3.500"], ["1.234", "900"], ["1.200", "0.5", "900"]])
def test_three_decimals_are_not_doubtful(cells):
    assert table_of(x=cells).floats("x").to_list() == list(map(float, cells))


@pytest.mark.parametrize("old_mac", [False, True])
@pytest.mark.parametrize("formatted", [False, True])
def test_a_workbooks_dates_and_times_of_day(tmp_path, old_mac, formatted):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": old_mac}) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["date", "start"])
        date = dt.date(2024, 3, 25), book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.write(1, 0, *(date if formatted else [45376]))
        sheet.write(1, 1, 0.375, book.add_format({"num_format": "hh:mm"}))
    table = read_table(tmp_path / "t.xlsx", ["start"], "")
    assert parse_times(table, "start", TimeOptions()).values[0] == dt.datetime(2024, 3, 25, 9)


def test_milliseconds_from_some_start():
    times = parse_times(table_of(time_ms=[0, 1500]), "time_ms", TimeOptions()).values
    assert times[1] - times[0] == dt.timedelta(seconds=1.5)


def test_odd_cells_among_times():
    table = table_of(clock=["1:02", "\u06631:02:03", "1:02"], number=["5", "1e999", "6"])
    assert parse_times(table, "number", TimeOptions()).values.is_null().to_list() == [0, 1, 0]
    with pytest.raises(InputError, match="row 2"):
        seconds_of(table, "clock")


@pytest.mark.parametrize("name", ["*", "^.*$", "^($"])
def test_a_heading_is_no_pattern(tmp_path, name):
    (tmp_path / "t.csv").write_text(f"{name},x\n1,2\n")
    for source in (tmp_path / "t.csv", pl.DataFrame({name: ["1"], "x": ["2"]})):
        table = read_table(source, ["x"], "")
        assert [table.floats(column)[0] for column in table.rows.columns] == [1, 2]


def test_a_column_that_is_there_but_empty():
    with pytest.raises(InputError, match="the user column 'User' is empty"):
        table_of(User=[None], x=[1]).require("user", ["user"])


def test_a_stray_cell_in_a_sheets_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "user")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns"):
        read_table(tmp_path / "t.xlsx", [], "")


def test_files_that_unpack_to_far_more(tmp_path, monkeypatch):
    (tmp_path / "log.gz").write_bytes(gzip.compress(LOG) + gzip.compress(b"\n" * 2**20) * 100)
    with pytest.raises(InputError, match="250 times its size"):
        io.read_navigation(tmp_path / "log.gz")
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x" * 101)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_table(tmp_path / "t.xlsx", [], "")


def test_too_many_cells_or_columns(tmp_path, monkeypatch):
    (tmp_path / "wide.csv").write_text(",".join(f"c{i}" for i in range(20_001)) + "\n1")
    with pytest.raises(InputError, match="20,001 columns"):
        read_table(tmp_path / "wide.csv", ["c0"], "")
    monkeypatch.setattr(tables, "MAX_CELLS", 5)
    frame = pl.read_csv(LOG + b"a,q,2\n")
    for kind in ("csv", "parquet", "ndjson"):
        getattr(frame, f"write_{kind}")(tmp_path / "log")
        with pytest.raises(InputError, match="2 rows of 3 columns"):
            io.read_navigation(tmp_path / "log")


def test_subtitles_past_their_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(subtitles, "MAX_BYTES", 2**18)
    for lines, message in ((2**18, "no SRT"), (2**18 + 1, "limit of 0.25 MB")):
        (tmp_path / "a.srt").write_bytes(b"\n" * lines)
        with pytest.raises(InputError, match=message):
            subtitles.sentence_starts(tmp_path / "a.srt")
