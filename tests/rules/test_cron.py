"""When ticks are: expressions, clock changes, and agreement with a second library."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from fairlane import InvalidOption
from fairlane.model.schedule import Timing
from fairlane.model.time import SECOND, instant, to_datetime
from fairlane.rules.cron import check_cron, describe, last_tick, next_tick

MINUTE = timedelta(minutes=1)
CHANGES = [
    (zone, datetime.fromisoformat(f"{at}Z"))
    for zone, instants in {
        "Europe/Berlin": ("2024-03-31T01:00", "2024-10-27T01:00"),
        "Europe/Dublin": ("2024-03-31T01:00", "2024-10-27T01:00"),  # its winter time is the exception
        "America/New_York": ("2024-03-10T07:00", "2024-11-03T06:00"),
        "America/Santiago": ("2024-09-08T04:00", "2024-04-07T03:00"),  # at midnight
        "Australia/Lord_Howe": ("2024-10-05T15:30", "2024-04-06T15:00"),  # by half an hour
        "Pacific/Chatham": ("2024-09-28T14:00", "2024-04-06T14:00"),  # at a quarter to
        "Antarctica/Troll": ("2024-03-31T01:00", "2024-10-27T01:00"),  # by two hours
    }.items()
    for at in instants
]


def following(text, after, tz="UTC"):
    return to_datetime(next_tick(Timing(text, None, tz), instant("after", after), 0))


def ticks(text, start, end, tz="UTC"):
    found = []
    while (tick := following(text, start, tz)) <= end:
        assert tick > start
        found.append(start := tick)
    return found


def wall(at, zone):
    return at.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def minutes_around(change, hours):
    return [change + MINUTE * n for n in range(-60 * hours, 60 * hours + 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("30 2 * * *", "2024-01-11 02:30"),
        ("*/20 * * * * *", "2024-01-10 12:00:20"),
        ("15 30 2 * * *", "2024-01-11 02:30:15"),
        ("\ufeff 0\t9  * * mon-fri\r\n", "2024-01-11 09:00"),
        ("0 9 * * Saturday-Sunday", "2024-01-13 09:00"),
        ("0 9 * * 7", "2024-01-14 09:00"),
        ("0 9 * * 0-0", "2024-01-14 09:00"),
        ("0 9 ? March MON#2", "2024-03-11 09:00"),
        ("0 0 L feb *", "2024-02-29 00:00"),
        ("0 0 20 * FRI", "2024-01-12 00:00"),
        ("@hourly", "2024-01-10 13:00"),
        ("@Daily", "2024-01-11 00:00"),
        ("@midnight", "2024-01-11 00:00"),
        ("@weekly", "2024-01-14 00:00"),
        ("@monthly", "2024-02-01 00:00"),
        ("@yearly", "2025-01-01 00:00"),
        ("@annually", "2025-01-01 00:00"),
    ],
)
def test_expressions_are_read_as_people_write_them(text, expected):
    assert following(check_cron(text), datetime(2024, 1, 10, 12, tzinfo=UTC)) == datetime.fromisoformat(
        f"{expected}Z"
    )
    assert describe(Timing(check_cron(text), None, "UTC")).startswith(("At ", "Every "))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has 0 fields"),
        ("* * * *", "has 4 fields"),
        ("0 0 0 * * * 2030", "has 7 fields"),
        ("60 * * * * *", 'bad second field, "60"'),
        ("60 * * * *", 'bad minute field, "60"'),
        ("*/0 * * * *", "bad minute field"),
        ("1,,2 * * * *", "bad minute field"),
        ("² * * * *", "bad minute field"),
        ("*/90 * * * *", "step in its minute field"),
        ("0 24 * * *", "bad hour field"),
        ("0 22-2 * * *", "bad hour field.*ranges that rise"),
        ("0 0 0 * *", "bad day-of-month field"),
        ("0 0 * 13 *", "bad month field"),
        ("0 0 * * FUN", "bad day-of-week field"),
        ("0 0 30 2 *", "never comes.*day-of-month"),
        ("0 0 */20 * 1L", "never comes"),
        ("@dayly", 'Did you mean "@daily"'),
        ("@reboot", "is not one of"),
        ("1," * 600 + "1 * * * *", "may take 1,000 characters"),
        (5, "cron must be text"),
    ],
)
def test_a_bad_expression_is_refused_naming_the_field(text, message):
    with pytest.raises(InvalidOption, match=message):
        check_cron(text)


def test_any_text_is_either_refused_or_has_ticks_and_a_description():
    chance, accepted = random.Random(0), 0
    pieces = [*"*?-/,#LW0127", "*", "*", "15", "31", "MON", "SUN", "FEB", "٣"]
    for _ in range(3000):
        fields = ["*"] * chance.choice([5, 6])
        for _ in range(2):
            fields[chance.randrange(len(fields))] = "".join(chance.choices(pieces, k=chance.randint(1, 3)))
        try:
            timing = Timing(check_cron(" ".join(fields)), None, "UTC")
        except InvalidOption:
            continue
        accepted += 1
        assert describe(timing)
        assert to_datetime(next_tick(timing, 1_800_000_000 * SECOND, 0)).year < 2100
    assert accepted > 50


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_a_fixed_time_fires_once_a_day_when_the_clock_first_reaches_it(zone, change):
    assert wall(change, zone) - wall(change - MINUTE, zone) != MINUTE
    minutes = minutes_around(change, 5)
    walls = [wall(at, zone) for at in minutes]
    for local in (walls[30] + 15 * n * MINUTE for n in range(26)):
        expected = next(at for at, shown in zip(minutes, walls, strict=True) if shown >= local)
        for second, text in enumerate(f"{lead}{local.minute} {local.hour} * * *" for lead in ("", "1 ")):
            tick = expected + timedelta(seconds=second)
            assert ticks(text, minutes[0], minutes[-1], zone) == [tick], text
            for start in minutes[::20]:
                found = following(text, start, zone)
                assert found == tick if start < tick else found > minutes[-1], (text, start)


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize(("text", "step"), [("*/15 * * * *", 900), ("* * * * *", 60), ("*/30 * * * * *", 30)])
def test_a_wildcard_keeps_its_pace_through_a_clock_change(zone, change, text, step):
    found = ticks(text, change - 150 * MINUTE, change + 150 * MINUTE, zone)
    assert {(b - a).total_seconds() for a, b in pairwise(found)} == {step}
    assert len(found) == 300 * 60 // step


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize("minute", [0, 10, 45])
def test_an_hourly_schedule_fires_whenever_the_clock_shows_its_minute(zone, change, minute):
    first, *minutes = minutes_around(change, 5)
    expected = [at for at in minutes if wall(at, zone).minute == minute]
    assert ticks(f"{minute} * * * *", first, minutes[-1], zone) == expected


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize("hours", ["*/2", "0", "1", "2", "3", "23"])
def test_a_wildcard_minute_follows_the_clock_in_the_hours_that_it_names(zone, change, hours):
    first, *minutes = minutes_around(change, 27)
    named = range(0, 24, 2) if hours == "*/2" else [int(hours)]
    expected = [at for at in minutes if (shown := wall(at, zone)).hour in named and shown.minute % 20 == 0]
    assert ticks(f"*/20 {hours} * * *", first, minutes[-1], zone) == expected


def generated(chance):
    """Five fields and the seconds. Libraries differ on days that are both restricted, unless by lists."""

    def field(low, high, kinds=6):
        a, b = sorted(chance.sample(range(low, high + 1), 2))
        step = chance.randint(2, 5)
        return chance.choice([f"{a}", f"{a},{b}", "*", f"{a}-{b}", f"*/{step}", f"{a}-{b}/{step}"][:kinds])

    days, weekdays = chance.choice(
        [(field(1, 28), "*"), ("*", field(0, 6)), (field(1, 28, 2), field(0, 6, 2)), ("L", "*")]
    )
    return f"{field(0, 59)} {field(0, 23)} {days} {field(1, 12)} {weekdays}", field(0, 59)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu"])
def test_ticks_agree_with_croniter_over_generated_expressions(zone):
    chance = random.Random(zone)
    for _ in range(300):
        text, seconds = generated(chance)
        text = chance.choice([text, f"{seconds} {text}"])
        at = datetime.fromtimestamp(chance.randrange(1_700_000_000, 2_000_000_000), ZoneInfo(zone))
        other = croniter(text, at, second_at_beginning=True)
        for _ in range(6):
            at = following(check_cron(text), at, zone)
            assert at == other.get_next(datetime), text


def test_the_last_missed_tick_is_the_one_that_stepping_finds():
    chance = random.Random(1)
    for _ in range(100):
        timing = chance.choice([Timing(generated(chance)[0], None, "Europe/Berlin"), Timing(None, 7, "UTC")])
        found = [next_tick(timing, 1_711_800_000 * SECOND, 0)]
        for _ in range(chance.randint(1, 40)):
            found.append(next_tick(timing, found[-1], found[0]))
        for before in (found[-2] + 1, found[-1]):
            assert last_tick(timing, found[0], before) == found[-2], timing
