from datetime import datetime, timedelta, timezone

import pytest

from recbole_ext.errors import InputError
from tests.helpers import python
from tests.logs import convert, rows

TIMES = [
    datetime(2024, 1, 3, 4, 5, tzinfo=timezone.utc),
    datetime(2024, 2, 28, 17, 45, tzinfo=timezone.utc),
]


def log(times):
    return "user\titem\taction\twhen\n" + "".join(f"u\ti\tbuy\t{time}\n" for time in times)


def seconds(times, **options):
    convert(log(times), behaviors="buy", **options)
    return [row[3] for row in rows()]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.000",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S %z",
        "%Y%m%dT%H%M%SZ",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y年%m月%d日 %H:%M",
        "%Y%m%d%H%M%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_usual_spellings(pattern):
    assert seconds(time.strftime(pattern) for time in TIMES) == [time.timestamp() for time in TIMES]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%Y%m%d", "%d %b %Y"])
def test_dates_alone(pattern):
    midnights = [time.replace(hour=0, minute=0).timestamp() for time in TIMES]
    assert seconds(time.strftime(pattern) for time in TIMES) == midnights


def test_units_offsets_and_spellings_may_mix():
    time, unix = TIMES[0], int(TIMES[0].timestamp())
    shanghai = time.astimezone(timezone(timedelta(hours=8))).isoformat()
    written = [unix, unix * 1000 + 1, unix * 10**6, unix * 10**9, shanghai, "3 Jan 2024 04:05"]
    assert seconds(written) == [unix, unix + 0.001, unix, unix, unix, unix]


def test_a_spreadsheets_day_numbers():
    assert seconds([45294, 45294.5]) == [1704240000, 1704283200]


def test_small_numbers_are_an_order():
    assert seconds([45000, 45001, 20]) == [45000, 45001, 20]


@pytest.mark.parametrize(
    "times", [["03/01/2024", "04/01/2024"], ["13/01/2024", "01/13/2024"], ["24/01/05"]]
)
def test_ambiguous_dates_ask_for_the_format(times):
    with pytest.raises(InputError, match="--time-format='%d/%m/%"):
        seconds(times)


def test_the_format_or_one_late_date_settles_it():
    january, march = (
        datetime(2024, m, d, tzinfo=timezone.utc).timestamp() for m, d in [(1, 3), (3, 1)]
    )
    assert seconds(["03/01/2024"], time_format="%d/%m/%Y") == [january]
    assert seconds(["03/01/2024"], time_format="%m/%d/%Y") == [march]
    assert seconds(["03/01/2024"] * 3000 + ["03/13/2024", "04/01/2024"])[0] == march


def test_the_machines_zone_and_locale_play_no_part(monkeypatch):
    expected = seconds(["2024-01-03 04:05", "28 Feb 2024 17:45"], since="2024-01-03T04:05")
    monkeypatch.setenv("TZ", "Asia/Bangkok")
    monkeypatch.setenv("LC_ALL", "th_TH.UTF-8")
    options = (
        "--user=1",
        "--item=2",
        "--behavior=3",
        "--behaviors=buy",
        "--time=4",
        "--since=2024-01-03T04:05",
    )
    output = python(
        "-m", "recbole_ext", "convert", "log.csv", "--out=dataset/out", "--overwrite", *options
    )
    assert [row[3] for row in rows()] == expected == [time.timestamp() for time in TIMES]
    assert "From 2024-01-03 04:05:00 UTC" in output
