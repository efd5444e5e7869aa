"""How a catalogue's column of dates, numbers or codes is read."""

from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palettedb_cli.catalogue.columns import refuse_rounded_codes, typed_columns
from palettedb_core import InvalidArgumentError

DAYS = [
    *("%Y-%m-%d", "%Y/%-m/%-d", "%Y.%m.%d", "%Y:%m:%d", "%d.%m.%Y", "%-d. %-m. %Y", "%d.%m.%y"),
    *("%-d-%b-%y", "%d %b %Y", "%d%b%Y", "%b %-d, %Y", "%A, %B %d, %Y", "%a, %d %b %Y", "%Y-%b-%d"),
]
DOUBTFUL_DAYS = ["%-m/%-d/%y", "%m/%d/%Y", "%m-%d-%Y", "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"]
CLOCKS = ["", " %H:%M:%S", "T%H:%M:%S.000", " %-H:%M", ", %-I:%M:%S %p", " at %I:%M%P"]
ZONES = [None, *(timezone(timedelta(minutes=minutes)) for minutes in (-210, 0, 120))]
TIMES = st.datetimes(datetime(1969, 1, 1), datetime(2029, 12, 31), timezones=st.sampled_from(ZONES))


def read(cells, name="c"):
    places = dict.fromkeys(cells, "line 2")
    refuse_rounded_codes(name, places)
    column = typed_columns({name: places}, ",")[name]
    return column.kind, [column.values.get(cell) for cell in cells]


def spelt(time, day, clock):
    """A cell, and what it means."""
    meant = time.replace(microsecond=0, second=time.second * ("%S" in clock))
    cell = time.strftime(f"{day}{clock} %z" if clock else day).strip()
    return cell, meant.isoformat() if clock else time.date().isoformat()


@settings(max_examples=200)
@given(
    st.lists(
        st.builds(spelt, TIMES, st.sampled_from(DAYS[:6] + DAYS[7:]), st.sampled_from(CLOCKS)),
        min_size=1,
        max_size=4,
    )
)
def test_spellings_with_one_meaning_may_be_mixed(pairs):
    cells, meant = zip(*pairs, strict=True)
    assert read(cells) == ("date", list(meant))


@settings(max_examples=300)
@given(
    st.lists(TIMES, min_size=1, max_size=4),
    st.sampled_from([DAYS[6], *DOUBTFUL_DAYS]),
    st.sampled_from(CLOCKS),
)
def test_a_column_in_one_spelling_is_read_rightly_or_refused(times, day, clock):
    cells, meant = zip(*(spelt(time, day, clock) for time in times), strict=True)
    try:
        assert read(cells) == ("date", list(meant))
    except InvalidArgumentError as error:
        is_unsettled = all(time.day <= 12 for time in times) and "day or month first" in error.message
        assert is_unsettled or ("%y" in day and "year first or last" in error.message)


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("31/01/24", "2024-01-31"),
        ("12/31/9999", "9999-12-31"),
        ("31/01/2024 14.03", "2024-01-31T14:03:00"),
        ("31/01/2024 - 14:03", "2024-01-31T14:03:00"),
        ("1/1/99", "1999-01-01"),
        ("1st of Sept. 2024", "2024-09-01"),
        ("2024年1月31日", "2024-01-31"),
        ("January 2024", "2024-01"),
        ("01/2024", "2024-01"),
        ("1/31/2024 12:03\u202fAM", "2024-01-31T00:03:00"),
        ("Jan 31, 2024 12 p.m.", "2024-01-31T12:00:00"),
        ("20240131T140359Z", "2024-01-31T14:03:59+00:00"),
        ("2024-01-31 14:03:59,250+02", "2024-01-31T14:03:59.25+02:00"),
        ("Wed Jan 31 14:03:59 UTC 2024", "2024-01-31T14:03:59+00:00"),
        ("Wed Jan 31 2024 14:03:59 GMT+0100 (Central European Time)", "2024-01-31T14:03:59+01:00"),
    ],
)
def test_examples_of_dates(cell, meant):
    assert read([cell, "NaT"]) == ("date", [meant, None])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1/2/24 14:03"], "day or month first"),
        (["24/01/28", "24/02/15"], "year first or last"),
        (["31/01/2024", "1/31/2024"], "in another order than 31/01/2024"),
        (["1/31/45"], "in 1945 or 2045"),
        (["31-Jan-45"], "in 1945 or 2045"),
        (["30/01/2024", "31/02/2024"], "no day or time"),
        (["1/31/2024", "1/31/2024 25:00"], "no day or time"),
        (["31-Jan"], "lacks its year"),
        (["Jan-24"], "lacks its year, or its day"),
        (["1/31/2024 14:03 CST"], "the zone CST"),
        (["31. Januar 2024"], "no English name"),
        (["31-Okt-24"], "no English name"),
        (["4.01E+12"], "has rounded"),
        (["1.2.10"], "a date or a version"),
        (["1/31/24", "45322"], "45322 in the column 'c' is not a date"),
        (["4.00638E+12"], "has rounded"),
        (["4,00638E+12", "012345678905"], "has rounded"),
        (["4.01E+12", "96385074"], "has rounded"),
    ],
)
def test_a_doubt_is_named(cells, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        read(cells)


def test_other_cells_settle_that_one_is_no_version():
    assert read(["5.3.24", "20.11.24"]) == ("date", ["2024-03-05", "2024-11-20"])


@pytest.mark.parametrize("name", ["EAN13", "barcode", "item_id"])
def test_a_column_named_as_codes_has_no_measurements(name):
    with pytest.raises(InvalidArgumentError, match="has rounded"):
        read(["4E+12"], name)


@pytest.mark.parametrize(
    "cells",
    [
        ["6.02214E+23"],
        ["1.23456e+17"],
        ["1.5e+12", "2e+13"],
        ["1e-05", "1.5e300"],
        ["4.00638E+12", "3.2E+05"],
        ["4.00638E+12", "0.5"],
        ["4.006381333931E+12"],
    ],
)
def test_measurements_are_numbers(cells):
    assert read(cells) == ("number", list(map(float, cells)))


@pytest.mark.parametrize(
    "cells",
    [
        ["12-34-56"],
        ["1.2.3"],
        ["1 Dollar 1921", "5 Francs 1960"],
        ["1001-1-2", "1001-01-2"],
        ["1001-20-30", "1234.56.78"],
        ["60/40/30"],
        ["1E5"],
        ["4E-1"],
        ["1.0E+999"],
        ["3/4"],
        ["May"],
        ["12 Oak Road"],
        ["12 pack 24"],
    ],
)
def test_what_is_neither_stays_text(cells):
    assert read(cells) == ("text", cells)


@pytest.mark.parametrize(
    "cells", [["2024-01-31", "soon"], ["2011-12", "soon"], ["4 July 1976", "soon", "never"]]
)
def test_dates_that_stay_text_are_pointed_out(cells):
    assert read(cells) == ("text, because of 'soon'", cells)
