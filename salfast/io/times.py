"""Dates and times as logs and spreadsheets spell them."""

import datetime as dt
import functools
import re
import unicodedata
import zoneinfo
from dataclasses import dataclass

import numpy as np
import polars as pl

from salfast.errors import OptionError
from salfast.io.tables import Table

ISO = "%Y-%m-%dT%H:%M:%S%.f"
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

# Each month's names: English, German, French, Spanish, Italian, Portuguese, Dutch, the Nordic
# languages, Polish, Czech, Turkish, Russian and Bulgarian. Any unambiguous beginning counts.
_MONTHS = """
january januar jänner janvier enero gennaio janeiro januari tammikuuta stycznia ledna ocak января январь януари
february februar février febrero febbraio fevereiro februari helmikuuta lutego února şubat февраля февраль февруари
march märz mrz mars marzo março maart mrt marts maaliskuuta marca března mart марта
april avril abril aprile huhtikuuta kwietnia dubna nisan апреля апрель април
may mai mayo maggio maio mei maj toukokuuta maja května mayıs мая май
june juni juin junio giugno junho kesäkuuta czerwca června haziran июня июнь юни
july juli juillet julio luglio julho heinäkuuta lipca července temmuz июля июль юли
august août agosto augustus augusti elokuuta sierpnia srpna ağustos августа
september septembre septiembre settembre setembro syyskuuta września září eylül сентября сентябрь септември
october oktober octobre octubre ottobre outubro lokakuuta października října ekim октября октябрь октомври
november novembre noviembre novembro marraskuuta listopada listopadu kasım ноября ноябрь ноември
december dezember décembre diciembre dicembre dezembro desember joulukuuta grudnia prosince aralık декабря декабрь декември
"""  # noqa: RUF001, E501
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_CLOCK = (
    r"(?i)^(?<before>.*?)[t\s,]*(?<h>\d{1,2}):(?<m>\d\d)(?::(?<s>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?\s?m\b\.?)?\s*(?<utc>z\b|utc|gmt)?"
    r"(?:(?<sign>[+-])(?<zh>\d\d?):?(?<zm>\d\d)?\b)?(?<after>.*)$"
)
_DATE = "date", "day", "datum", "fecha", "data"
_SECOND = 1_000_000
_IN_MILLISECONDS = r"(?i:[\W_]ms|millis(econds)?)\W*$|[a-z]Ms$"
# A spreadsheet's time of day comes with its day zero, which on old Macs is in 1904.
_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "
_SPREADSHEET_1970 = 25569
_ELAPSED = (
    r"(?i)^(?<sign>[-+])?(?:(?<h>[0-9]{1,9}):)?(?<m>[0-9]{1,9}):(?<s>[0-5][0-9](?:[.,][0-9]+)?)"
    r"\s*(?:(?<half>[ap])\.?m\.?)?$"
)


@dataclass(frozen=True)
class Times:
    values: pl.Series
    """Datetimes without a zone; null where a cell is empty or is no time."""
    notes: list[str]


@dataclass(frozen=True)
class TimeOptions:
    date_order: str | None = None
    """"dmy", "mdy" or "ymd", for dates of numbers alone."""
    year: int | None = None
    """Of dates that have none."""
    timezone: str | None = None
    """The zone in which to show times that carry one; UTC by default."""

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise OptionError(f"date order: expected dmy, mdy or ymd, got {self.date_order!r}")
        if self.year is not None and not 1900 <= self.year <= 2200:
            raise OptionError(f"year: expected a year from 1900 to 2200, got {self.year}")
        if self.timezone and self.timezone not in zoneinfo.available_timezones():
            raise OptionError(
                f"timezone: expected a name like Europe/Berlin, got {self.timezone!r}"
            )


def parse_times(table: Table, column: str, options: TimeOptions) -> Times:
    """The times in `column`. Times of day take their dates from the table's date column."""
    values = table.rows[column]
    if date := _date_column(table, column):
        days = table.text(date).str.replace(r"[ T]00:00:00(\.0+)?$", "")
        if days.str.contains(r"^[3-5]\d{4}$").all():  # a spreadsheet's numbers for them
            days = (days.cast(pl.Int32) - _SPREADSHEET_1970).cast(pl.Date).cast(pl.String)
        values = days + " " + table.text(column).str.replace(_DAY_ZERO, "")
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return _from_utc(values.dt.convert_time_zone("UTC").dt.replace_time_zone(None), options)
    if values.dtype in (pl.Datetime, pl.Date):
        return Times(values.cast(pl.Datetime("us")), [])
    text = values.cast(pl.String) if not values.dtype.is_nested() else table.text(column)
    numeric = text.str.contains(r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$")
    if numeric.sum() * 2 > text.count():
        return _from_numbers(table, column, text, options)
    if text.str.contains(r"^(19|2[01])\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6})?$").all():
        iso = text.str.replace(" ", "T", literal=True)  # most logs; far quicker than the rest
        values = iso.str.to_datetime(ISO, time_unit="us", strict=False, cache=False)
        if values.count() == text.count():
            return Times(values, [])
    distinct = text.drop_nulls().unique(maintain_order=True)
    found = _from_text(table, column, distinct, text, options)
    return Times(text.replace_strict(distinct, found.values, default=None), found.notes)


def seconds_of(
    table: Table, column: str, date_order: str | None = None, *, lenient: bool = False
) -> pl.Series:
    """A column of times or durations as Float64 seconds; null where a cell is empty.

    Dates and epoch numbers give seconds since 1970, in UTC if they have no zone. Other numbers are
    seconds, or milliseconds if the column's name ends in "ms". Clock text is h:mm:ss or m:ss.
    A cell that is none of these is an error, or null if `lenient`.
    """
    values = table.rows[column]
    if isinstance(values.dtype, pl.Duration) or values.dtype == pl.Time:
        return (values.cast(pl.Duration("us")).to_physical() / _SECOND).alias(column)
    seconds = _elapsed(table, column)
    dated = seconds.is_null() & values.is_not_null()
    if dated.any():
        rest = Table(table.name, table.rows.filter(dated), table.numbers.filter(dated))
        if rest.text(column).str.contains(r"\d").any():
            found = parse_times(rest, column, TimeOptions(date_order)).values
            seconds = seconds.scatter(dated.arg_true(), found.to_physical() / _SECOND)
    if not lenient and (unread := seconds.is_null() & values.is_not_null()).any():
        raise table.error_at(unread, column, "is not seconds, h:mm:ss or a date and time")
    return seconds.alias(column)


def _elapsed(table: Table, column: str) -> pl.Series:
    """The seconds in those cells that hold neither a date nor an epoch number."""
    if table.rows[column].dtype.is_temporal() or _date_column(table, column):
        return pl.repeat(None, len(table.rows), dtype=pl.Float64, eager=True)
    text = table.text(column).str.replace(_DAY_ZERO, "").str.replace("\u2212", "-")
    doubtful = text.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
    if doubtful.any() and doubtful.sum() == text.str.contains(r"^-?\d+,\d+$").sum():
        raise table.error_at(doubtful, column, "could have a decimal or a thousands comma")
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    numbers = numbers.set(~(numbers.abs() < 3e8).fill_null(True), None)
    if re.search(_IN_MILLISECONDS, column):
        numbers = numbers / 1000
    elif (known := numbers.drop_nulls().to_numpy()).size:
        # A spreadsheet's days look like seconds since midnight, but are finer and closer together.
        finer = (np.abs(known - known.round(3)) > 1e-7).any()
        if finer and 30_000 < known.min() <= known.max() < min(60_000, known.min() + 400):
            numbers = numbers.clear(len(numbers))
    h, m, s = (pl.col(name).str.replace(",", ".").cast(pl.Float64) for name in "hms")
    half = pl.col("half").str.to_lowercase()
    of_day = pl.when(h.is_null()).then(m % 12 * 3600 + s * 60).otherwise(h % 12 * 3600 + m * 60 + s)
    clocks = text.str.extract_groups(_ELAPSED).struct.unnest()
    return numbers.fill_null(
        clocks.select(
            pl.when(half.is_null())
            .then(h.fill_null(0) * 3600 + m * 60 + s)
            .otherwise(of_day + 43200 * (half == "p"))
            * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        ).to_series()
    )


def trend(events: pl.DataFrame, *keys: str) -> int:
    """Steps forward in `time` less steps back, among rows with the same `keys`."""
    return int(events.select(pl.col("time").to_physical().diff().over(keys).sign().sum()).item())


def _date_column(table: Table, time_column: str) -> str | None:
    """The column of dates, if `time_column` has times of day alone."""
    date = table.find("date", _DATE)
    if date in (None, time_column):
        return None
    text = table.text(time_column).str.replace(_DAY_ZERO, "")
    clocks = text.str.contains(r"(?i)^\d\d?:\d\d[\d:.,]*\s*([ap]\.?m\.?)?$")
    return date if clocks.sum() * 2 > clocks.count() else None


def _from_utc(values: pl.Series, options: TimeOptions) -> Times:
    zone = options.timezone or "UTC"
    local = values.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return Times(local.cast(pl.Datetime("us")), [f"Times are shown in {zone}."])


def _from_numbers(table: Table, column: str, text: pl.Series, options: TimeOptions) -> Times:
    if (rounded := text.str.contains(r"^\d[.,]\d{1,6}[eE]\+?(09|1\d)$")).sum() * 2 > text.count():
        raise table.error_at(rounded, column, "has been rounded by a spreadsheet")
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    numbers = numbers.set(~(numbers.abs() < 1e30).fill_null(True), None)
    if not numbers.count():
        raise table.error_at(text.is_not_null(), column, "is not a time")
    middle, least = (float(np.quantile(numbers.drop_nulls(), share)) for share in (0.5, 0.01))
    if text.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d$").all():
        return Times(text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False), [])
    for unit, name in enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds")):
        if 3e8 <= middle / 1000**unit < 5e9:  # 1979 to 2128
            found = _from_utc(_microseconds(numbers * (_SECOND / 1000**unit)), options)
            return Times(found.values, [f"Times are read as {name} since 1970.", *found.notes])
    if re.search(_IN_MILLISECONDS, column):
        note = "Times are read as milliseconds from some start."
        return Times(_microseconds(numbers * 1000), [note])
    if 30_000 < least <= middle < 60_000 and (numbers % 1 != 0).any():  # 1982 to 2064
        seconds = ((numbers - _SPREADSHEET_1970) * 86400).round(2)
        return Times(_microseconds(seconds * _SECOND), ["Times are read as a spreadsheet's days."])
    if middle >= 3e8:
        raise table.error_at(numbers >= middle, column, "is not a time in any usual unit")
    return Times(_microseconds(numbers * _SECOND), ["Times are read as seconds from some start."])


def _microseconds(numbers: pl.Series) -> pl.Series:
    plausible = numbers.set(~numbers.is_between(-6e16, 1e17).fill_null(True), None)
    return plausible.round().cast(pl.Int64).cast(pl.Datetime("us"))


def _from_text(
    table: Table, column: str, text: pl.Series, cells: pl.Series, options: TimeOptions
) -> Times:
    """Splits off the clock in bulk, which leaves few distinct dates to puzzle over."""
    if not text.str.contains(":").any():
        text = text.str.replace(r"(\s)(\d{1,2})[.h](\d\d)\.(\d\d)$", "$1$2:$3:$4")
        text = text.str.replace(r"(\s)(\d{1,2})[.h](\d\d)$", "$1$2:$3")
    text = text.str.replace(r"(/\d{4}):", "$1 ")  # web servers' logs
    # Spreadsheets drop a midnight; other dates without a time would all tie.
    timed = text.str.contains(r"\d:\d\d")
    if not timed.any() and text.str.contains(r"\d+\W+\w+\W+\d").any():
        raise table.error_at(cells.is_not_null(), column, "has no time of day")
    text = text.zip_with(timed, text + " 0:00")
    parts = text.str.extract_groups(_CLOCK).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null()).then(number("h")).otherwise(number("h") % 12 + 12 * (half == "p"))
    )
    offset = (number("zh") * 60 + number("zm")) * pl.when(pl.col("sign") == "-").then(
        -60
    ).otherwise(60)
    parts = parts.select(
        date=pl.col("before") + " " + pl.col("after"),
        seconds=pl.when(hour <= 24, number("m") < 60, number("s") < 61).then(
            hour * 3600 + number("m") * 60 + number("s") - offset
        ),
        zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
    )
    if parts["date"].str.strip_chars().str.len_bytes().max() == 0:
        raise table.error_at(cells.is_not_null(), column, "has no date")
    days, notes = _days(table, column, parts["date"], options)
    values = _microseconds((days * 86400 + parts["seconds"]) * _SECOND)
    if parts["zoned"].any():
        shifted = _from_utc(values, options)
        values, notes = shifted.values.zip_with(parts["zoned"], values), notes + shifted.notes
    return Times(values, notes)


def _days(
    table: Table, column: str, dates: pl.Series, options: TimeOptions
) -> tuple[pl.Series, list[str]]:
    """Days since 1970. The order of day and month is the one in which every date is valid."""
    distinct = dates.drop_nulls().unique(maintain_order=True)
    words = distinct.str.to_lowercase().str.extract_all(r"\d+|\p{L}+").to_list()
    notes = []
    orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
    readings = {order: [_date(tokens, order) for tokens in words] for order in orders}
    valid = {order: sum(date is not None for date in found) for order, found in readings.items()}
    order = max(orders, key=lambda order: valid[order])
    found = readings[order]
    for other in readings.values():
        differ = [i for i, (a, b) in enumerate(zip(found, other, strict=True)) if a != b]
        only_other = [i for i in differ if found[i] is None]
        if only_other and len(only_other) * 10 > len(differ):
            example = distinct[only_other[0]].strip()
            raise table.error(f"{column!r} mixes orders of day and month, as in {example!r}")
        # Dots are never month first.
        if differ and all(found[i] and other[i] and "." not in distinct[i] for i in differ):
            cause = (
                f"{distinct[differ[0]].strip()!r} in {column!r} could be day first or month first"
            )
            raise table.error(f"{cause}: settle it with --date-order dmy or mdy")
        if differ:
            notes.append(f"Dates are read {DATE_ORDERS[order]}.")

    yearless = sorted({date[1:] for date in found if date and date[0] is None})
    year, new_year = options.year or (2000 if (2, 29) in yearless else 2001), (1, 1)
    if yearless:
        # The log starts after its longest pause, which may mean that it runs over New Year.
        ordinals = np.array([dt.date(2000, *day).toordinal() for day in yearless])
        pauses = np.diff(ordinals, prepend=ordinals[-1] - 366)
        if pauses[0] < 45 and pauses.argmax():
            new_year = yearless[int(pauses.argmax())]
            year -= not options.year and (2, 29) in yearless and new_year > (2, 29)
        if not options.year:
            notes.append(f"The dates have no year, so they start in {year}; --year sets it.")

    def day_number(date: tuple[int | None, int, int] | None) -> float | None:
        if date is None:
            return None
        try:
            full = dt.date(date[0] or year + (date[1:] < new_year), *date[1:])
        except ValueError:  # 29 February in a year without one
            return None
        return float(full.toordinal() - dt.date(1970, 1, 1).toordinal())

    numbers = pl.Series([day_number(date) for date in found], dtype=pl.Float64)
    return dates.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64), notes


def _date(tokens: list[str], order: str) -> tuple[int | None, int, int] | None:
    """Year (None if there is none), month and day."""
    digits = [token for token in tokens if token.isascii() and token.isdecimal()]
    if len(digits) == 1 and len(digits[0]) == 8:
        digits = [digits[0][:4], digits[0][4:6], digits[0][6:]]
    # A weekday such as "mar." comes before the month.
    months = [month for token in tokens if (month := _months().get(_bare(token)))]
    if any(len(token) > 4 for token in digits):
        return None
    if digits and len(digits[0]) == 4:
        order = "ymd"
    if months and len(digits) in (1, 2):
        fields = dict(zip("yd" if order == "ymd" and digits[1:] else "dy", digits, strict=False))
        fields["m"] = str(months[-1])
    elif len(digits) == 3 or (len(digits) == 2 and len(digits[0]) < 4):
        fields = dict(zip(order if digits[2:] else order.replace("y", ""), digits, strict=True))
    else:
        return None
    year = int(fields["y"]) if "y" in fields else None
    if year is not None and year < 100:
        year += 2000 if year < 70 else 1900
    try:
        date = dt.date(year or 2000, int(fields["m"]), int(fields["d"]))
    except ValueError:
        return None
    return year, date.month, date.day


def _bare(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFKD", word).translate(_ACCENTS)


@functools.cache
def _months() -> dict[str, int]:
    """The month of each beginning of a name, of three letters or more, that only one month has."""
    found: dict[str, set[int]] = {}
    for month, line in enumerate(_MONTHS.strip().splitlines(), 1):
        for name in map(_bare, line.split()):
            for length in range(3, len(name) + 1):
                found.setdefault(name[:length], set()).add(month)
    found["mar"] = {3}  # not Finnish November
    return {beginning: months.pop() for beginning, months in found.items() if len(months) == 1}
