import datetime as dt
import gzip
import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast import io
from salfast.errors import InputError, SalfastWarning
from salfast.io.tables import read_table

CLEAN = """user,page,time
ann,Intro,2024-03-25 09:00:00
007,"Maps, old",2024-03-25 09:01:30
ann,Über,2024-03-25 09:05:00
ann,Intro,2024-03-25 14:00:00
"""
EVENTS = [
    ("007", "007#1", "Maps, old", dt.datetime(2024, 3, 25, 9, 1, 30)),
    ("ann", "ann#1", "Intro", dt.datetime(2024, 3, 25, 9)),
    ("ann", "ann#1", "Über", dt.datetime(2024, 3, 25, 9, 5)),
    ("ann", "ann#2", "Intro", dt.datetime(2024, 3, 25, 14)),
]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"{separator} old", ", old")


FORMS = {
    "clean": CLEAN,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "spaces after commas": separated(", "),
    "Excel's hint": "sep=;\n" + separated(";"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare returns": CLEAN.replace("\n", "\r").rstrip(),
    "a title": "Page views, by user\n\n" + CLEAN,
    "a padded title": "Time,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nann", "\n\n,,\nann"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "other names": CLEAN.replace("user,page,time", " Student ID,PAGE_URL,Time stamp"),
    "pasted text": CLEAN.replace(" old", "\xa0old").replace("Ü", "U\u0308"),
    "a repeated header": CLEAN.replace("\nann,Ü", "\nuser,page,time\nann,Ü"),
    "dates apart": CLEAN.replace("time", "date,time").replace("25 ", "25,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_as_users_save_it(saved, form):
    assert io.read_navigation(saved(FORMS[form])).rows() == EVENTS


def test_other_containers(saved, tmp_path):
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    frame.write_parquet(tmp_path / "log.parquet")
    frame.write_excel(tmp_path / "log.xlsx", position="B4")
    frame.write_ndjson(tmp_path / "log.ndjson")
    sources = [*tmp_path.iterdir(), saved(gzip.compress(CLEAN.encode()), "log.csv.gz"), frame]
    for source in [*sources, pd.DataFrame(frame.to_dict(as_series=False))]:
        assert io.read_navigation(source).rows() == EVENTS
    assert io.read_navigation(saved(CLEAN.encode("utf-16")), encoding="utf-16").rows() == EVENTS


def time_of(text, **options):
    return io.read_navigation(pl.DataFrame({"user": "a", "page": "p", "time": [text]}), **options)[
        "time"
    ][0]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25T14:05",
        "2024-03-25T14:05:00.000Z",
        "2024-03-25 15:05:00+01:00",
        "2024-03-25 09:05:00 -0500",
        "2024/3/25 14:05",
        "25/03/24, 14:05",
        "25.03.2024 14:05:00",
        "25.3.2024 14.05",
        "3/25/2024 2:05 PM",
        "25-Mar-24 14:05",
        "Monday, 25 March 2024, 2:05 p.m.",
        "March 25th, 2024 at 2:05pm",
        "25. März 2024, 14:05",
        "mar. 25 mars 2024 14:05",
        "25 de marzo de 2024, 14:05",
        "25 марта 2024, 14:05",
        "Mon Mar 25 14:05:00 2024",
        "25/Mar/2024:14:05:00 +0000",
        "20240325140500",
        "1711375500",
        1711375500000,
        1711375500.0,
        "45376.5868055556",
    ],
)
def test_spellings_of_one_time(text):
    assert time_of(text) == dt.datetime(2024, 3, 25, 14, 5)


@given(st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2060, 1, 1)), st.booleans())
def test_any_time_in_either_order(time, american):
    text = time.strftime("%m/%d/%y %I:%M:%S %p" if american else "%d/%m/%y %H:%M:%S")
    assert time_of(text, date_order="mdy" if american else "dmy") == time.replace(microsecond=0)


def test_fractions_and_zones():
    assert time_of("2024-03-25T14:05:00.123456Z", timezone="Europe/Berlin") == dt.datetime(
        2024, 3, 25, 15, 5, 0, 123456
    )
    assert time_of("03.04.2024 10:00") == dt.datetime(2024, 4, 3, 10)


def test_dates_without_a_year_run_over_new_year():
    frame = pl.DataFrame(
        {
            "user": "a",
            "page": ["c", "b", "a"],
            "time": ["29 Feb, 9:00", "8 Jan, 9:00", "20 Dec, 9:00"],
        }
    )
    assert io.read_navigation(frame)["page"].to_list() == ["a", "b", "c"]
    assert io.read_navigation(frame, year=2023)["time"].dt.year().to_list() == [2023, 2024, 2024]


MOODLE = """Time,User full name,Event context,Description,Origin
"25/03/24, 09:01",Sam Lee,C,The user with id '7' viewed it.,web
"25/03/24, 09:01",-,Course,The user with id '-1' updated it.,cli
"25/03/24, 09:00",Sam Lee,B,The user with id '7' graded the user with id '8'.,web
"25/03/24, 09:00",Sam Lee,X,The user with id '8' viewed it.,web
"25/03/24, 09:00",Sam Lee,A,The user with id '7' viewed it.,web
"25/03/24, 08:59",Kim,Y,The user with id '9' viewed it.,web
"25/03/24, 08:58",Kim,Z,Something happened.,web
"""


def test_moodle(saved):
    log = io.load_navigation(saved(MOODLE))
    pages = dict(log.events.group_by("user").agg(pl.col("page").str.join()).rows())
    assert pages == {"7": "ABC", "8": "X", "9": "ZY"}
    assert (log.dropped, log.resolution, log.rows) == ({"done by Moodle itself": 1}, 60, 7)


def test_xapi(saved):
    def statement(number, page, verb="experienced", **more):
        return {
            "id": f"s{number}",
            "actor": {"mbox": "mailto:ann@example.org"},
            "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
            "object": {"id": page},
            "timestamp": f"2024-03-25T10:0{number}:00+01:00",
        } | more

    statements = [statement(1, "a"), statement(2, "b"), statement(2, "b"), statement(3, "x")]
    statements += [
        statement(4, "s3", "voided"),
        statement(5, "c", actor={"account": {"name": "17"}}),
    ]
    lines = "\n".join(map(json.dumps, statements))
    for text in (json.dumps(statements), json.dumps({"statements": statements}, indent=1), lines):
        log = io.load_navigation(saved(text, "log.json"))
        assert log.events.select("user", "page").rows() == [
            ("17", "c"),
            *(("ann@example.org", p) for p in "ab"),
        ]
        assert (log.events["time"][0].hour, log.dropped) == (
            9,
            {"repeated statement": 1, "voided": 2},
        )
    assert (
        io.load_navigation(saved(lines + '\n{"actor": ', "log.json")).dropped["not a JSON object"]
        == 1
    )


def test_every_row_is_accounted_for(saved):
    path = saved(
        CLEAN + ",,\n,Intro,2024-03-25 09:00\nbob,,2024-03-25 09:00\nbob,Intro,\nbob,Intro,soon\n"
    )
    log = io.load_navigation(path)
    assert log.dropped == dict.fromkeys(
        ["empty row", "no user", "no page", "no time", "unreadable time"], 1
    )
    assert (log.events.rows(), log.rows) == (EVENTS, 9)
    with pytest.warns(SalfastWarning, match=r"1 \(no page\)"):
        io.read_navigation(path)


def test_sessions_that_are_numbered_for_each_user(saved):
    events = io.read_navigation(saved("user,session,page,time\na,1,p,0\nb,1,p,5\na,1,q,9000\n"))
    assert events["session"].to_list() == ["a#1", "a#1", "b#1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("user,page,time\n", "no rows"),
        ("who,page,time\na,p,1\n", "--user"),
        ("user,what,time\na,p,1\n", "--page"),
        ("user,page,when\na,p,1\n", "--time"),
        ("user,page,time\na,p,03/04/2024 10:00\n", "--date-order"),
        ("user,page,time\na,p,13/04/2024 10:00\na,p,04/14/2024 10:00\n", "mixes"),
        ("user,page,time\na,p,2024-03-25\n", "no time of day"),
        ("user,page,time\na,p,10:00\n", "no date"),
        ("user,page,time\na,p,1.71138E+09\n", "rounded by a spreadsheet"),
        ("user,page,time\na,p,x\na,p,y\n", "row 2: 'x'"),
        ("user,time,page\na,1,p\na,2,Maps, old\n", "row 3 has more cells"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (b"PK\3\4 broken", "workbook"),
        (b"PAR1 broken", "table"),
    ],
)
def test_what_cannot_be_read_says_why(saved, content, message):
    with pytest.raises(InputError, match=f"log.csv: .*{message}"):
        io.read_navigation(saved(content))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["1.5", "1,234"], [1.5, 1234]),
        (["80 %", "x"], [80, None]),
    ],
)
def test_numbers(cells, numbers):
    assert read_table(pl.DataFrame({"x": cells}), [], "t").floats("x").to_list() == numbers


@pytest.mark.parametrize(
    ("name", "rows", "users", "pages", "first", "last"),
    [
        ("sofia_moodle_log", 22605, 113, 40, "2019-12-18", "2020-12-29"),
        ("udheit_moodle_log", 19296, 113, 49, "2001-01", "2001-09"),
        ("unito_pages", 7399, 332, 20, "2024-01-25", "2024-03-11"),
        ("unito_quiz", 7892, 965, 10, "2023-01-13", "2024-03-26"),
    ],
)
def test_real_logs(data, name, rows, users, pages, first, last):
    events = io.read_navigation(data / f"navigation/{name}.csv")
    assert (len(events), events["user"].n_unique(), events["page"].n_unique()) == (
        rows,
        users,
        pages,
    )
    assert str(events["time"].min()).startswith(first)
    assert str(events["time"].max()).startswith(last)
    if "moodle" in name:  # in their true order, visits begin on the course page
        opening = events.group_by("session").agg(pl.col("page").first())["page"]
        assert opening.str.starts_with("Course:").mean() > 0.8


@pytest.mark.parametrize(("context", "page"), [("User: Ida", "User"), ("Bruger: Kim", "Bruger")])
def test_moodles_profiles_name_nobody(saved, context, page):
    events = io.load_navigation(saved(MOODLE.replace(",Y,", f",{context},"))).events
    assert events.filter(user="9")["page"].to_list() == ["Z", page]
