"""`fairlane enqueue`, from the command line and from files as people save them."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from fairlane.cli import records


@dataclass
class Line:
    sku: str


@pytest.fixture
def ran(app):
    """Runs what is enqueued, and gives the arguments that the task got."""
    got = []

    @app.task(name="shop.order", queue="orders")
    def order(order_id: int, name: str, amount: Decimal, due: date, lines: list[Line] | None = None):
        got.append((order_id, name, amount, due, *([lines] if lines else [])))

    app.task(lambda value: got.append((value,)), name="untyped")

    def run():
        app.run(burst=True, threads=1)
        return got

    run()
    return run


ANN, ZOE = (1, "007", Decimal("1234.50"), date(2030, 1, 31)), (2, "Zoë, Jr", Decimal(5), date(2030, 2, 13))
CSV = 'order_id,name,amount,due\n1,007,1234.50,2030-01-31\n2,"Zoë, Jr",5,2030-02-13\n'
FIRST = '{"order_id": 1, "name": "007", "amount": 1234.50, "due": "2030-01-31"}'
SECOND = '{"Order ID": "2", "name": "Zoë, Jr", "amount": 5, "due": "13 Feb 2030"}'
SAVED = {
    "plain": CSV.encode(),
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CSV.replace("\n", "\r").encode(),
    "unicode text": CSV.replace(",", "\t").replace("ë\t", "ë,").encode("utf-16"),
    "german": (
        "sep=;\nOrder ID;Name;Amount;Due;\n1;007;1.234,50;31.01.2030;\n;;;;\n2;Zoë, Jr;5;13.2.2030;"
    ).encode(),
    "american": (
        'Orders\n\nDUE, orderId , Name, Amount\n1/31/2030, 1.0, 007 ,"1,234.50"\n'
        '"Feb 13, 2030", 2, "Zoë, Jr", 5'
    ).encode(),
    "json lines": f"{FIRST}\r\n\r\n{SECOND}".encode("utf-8-sig"),
    "pasted": f"```jsonl\n// orders\n{FIRST.replace('1,', '1.0,')}\n{SECOND}\n```".encode(),
    "json array": f"[\n {FIRST},\n {SECOND}\n]\n".encode("utf-16"),
    "positional": (
        '[1, "007", "1234.50", "2030-01-31"]\n{"args": [2, "Zoë, Jr", 5], "kwargs": {"due": "2030-02-13"}}'
    ).encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_gives_the_same_jobs_however_it_was_saved(cli, ran, data):
    assert cli("enqueue shop.order --from -", stdin=data) == "Enqueued 2 jobs.\n"
    assert ran() == [ANN, ZOE] and str(ran()[0][2]) == "1234.50"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV + "\nx,a,1,2030-01-01", 'line 5, column 1 ("order_id"): "x" is not a number'),
        (
            CSV + '3,"a\nb",1,2030-01-01\n4,a,1,2030-02-30',
            'line 6, column 4 ("due"): "2030-02-30" is not a day',
        ),
        (CSV + "3,a,1,01/02/2030", "--date-order"),
        (CSV + "3,a,1,47000", '"47000" is not a date'),
        (CSV + '3,a,"1,234",2030-01-01', "--decimal"),
        (CSV + "1.23457E+11,a,1,2030-01-01", "lost its last digits"),
        (CSV + "3,a,1", 'line 4, column 4 ("due"): it has 3 of'),
        (CSV + "3,a,1,2030-01-01,b", "line 4, column 5: this cell has no heading"),
        (CSV + '3,"a,1,2030-01-01\n4,"b",1,2030-01-01\n', "line 4: a quote is not closed"),
        (
            CSV.replace("amount", "amuont"),
            'line 1, column 3 ("amuont"): shop.order has no such parameter. Did you',
        ),
        (CSV.replace("amount", "Name"), "column 2 has the same name"),
        (CSV.partition("\n")[2], "The first row must name the columns"),
        ("order_id,name\n1,a", 'there is no column "amount"'),
        (
            "order_id,name,amount,due,priority\n1,a,1,2030-01-01,500",
            'column 5 ("priority"): priority must be',
        ),
        (f"{FIRST}\n{{'a': 1}}", "line 2, column 2: this is not JSON"),
        (f"{FIRST[:-1]}\n{FIRST}", "line 1, at its end"),
        (
            f"[{FIRST},\n{FIRST.replace('1,', 'true,')}]",
            'line 2, key "order_id": Argument "order_id" does not fit',
        ),
        (FIRST.replace("}", ', "name": "x"}'), 'line 1: the key "name" is given twice'),
        (f"{FIRST}\n7", "line 2: a job is an object"),
        ("[" * 100_000, "line 1"),
        (f"{CSV}3,{'x' * 5_000_000},1,2030-01-01", "line 4: The arguments of shop.order take"),
        ("PK\3\4", "workbook"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_is_named_by_line_and_column_and_nothing_is_enqueued(cli, app, ran, text, message):
    assert message in cli.refusal(2, "enqueue shop.order --from -", stdin=text.encode())
    assert not any(app.jobs.counts().values())


def test_options_settle_what_a_file_leaves_open(cli, ran, tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text(";order_id;name;amount;due;remark\n0;1; Zoë ;1.234;01/02/2030;x\n", "cp1252")
    assert "line 2: this is not utf-8" in cli.refusal(2, "enqueue shop.order --from", path)
    cli(
        "enqueue shop.order --encoding cp1252 --decimal comma --date-order dmy",
        *["--ignore", 1, "--ignore", "Remark", "--from"],
        path,
    )
    assert ran() == [(1, "Zoë", Decimal(1234), date(2030, 2, 1))]


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres", "redis"])
def test_columns_give_each_job_its_own_options(cli, app, ran):
    rows = b"value,Group,run at,idempotency_key\na,acme,2100-01-01 09:00,k1\nb,,,k2\n"
    words = "enqueue untyped --from - --group rest --delay 1h --tz Asia/Tokyo"
    first, second = (app.job(id).info() for id in cli.json(words, stdin=rows)["ids"])
    assert (first.group, first.run_at) == ("acme", datetime(2100, 1, 1, tzinfo=UTC))
    assert (second.group, second.state) == ("rest", "scheduled")
    assert cli(words, stdin=rows) == "Enqueued 0 jobs. The keys of 2 more were held already.\n"


def test_a_row_that_reads_like_options_is_not_taken_for_the_header(cli, app):
    rows = b"user,cause\nann,timeout\nbob,queue\n"
    ids = cli.json("enqueue unheard.of --from -", stdin=rows)["ids"]
    assert [app.jobs.inspect(id).arguments for id in ids] == [
        {"user": "ann", "cause": "timeout"},
        {"user": "bob", "cause": "queue"},
    ]


def test_a_file_over_the_limit_is_refused(cli, ran, monkeypatch):
    monkeypatch.setattr(records, "MOST_BYTES", 20)
    assert "Split it" in cli.refusal(2, "enqueue shop.order --from -", stdin=CSV.encode())


def test_arguments_are_read_by_the_tasks_types(cli, app, ran):
    words = "enqueue shop.order 1 007 due=2030-01-31 amount=1234.50 --priority high --metadata by=ops"
    assert "This would enqueue 1 job" in cli(words, "--dry-run")
    info = app.job(cli(words, 'lines=[{"sku": "a"}]').strip()).info()
    assert (info.queue, info.priority, info.metadata) == ("orders", 50, {"by": "ops"})
    cli("enqueue shop.order --args", '[2, "Zoë, Jr"]', "--kwargs", '{"amount": 5}', "due=13.02.2030")
    assert ran() == [(*ANN, [Line("a")]), ZOE]


def test_a_value_that_no_hint_types_is_not_guessed_at(cli, ran):
    assert "--untyped" in cli.refusal(2, "enqueue untyped 12")
    for words in ("12 --untyped text", "12 --untyped json", "value:=[1]", "ann"):
        cli(f"enqueue untyped {words}")
    assert ran() == [("12",), (12,), ([1],), ("ann",)]


def test_wait_prints_the_result_or_the_failure(cli, app):
    @app.task(name="invert")
    def invert(n: int):
        return 1 / n

    with app.worker():
        assert cli("enqueue invert 4 --wait") == "0.25\n"
        assert "ZeroDivisionError" in cli.refusal(1, "enqueue invert 0 --wait --attempts 1")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("shop.ordr", 1, 'Did you mean "shop.order"?'),
        ("shop.order 1 a", 2, "'amount'"),
        ("shop.order one", 2, 'Argument "order_id": "one" is not a number'),
        ("shop.order nmae=a", 2, 'Did you mean "name"?'),
        ("untyped --args {}", 2, "JSON array"),
        ("untyped a --delay soon", 2, "--delay"),
        ("untyped a --tz Berlin", 2, "time zone"),
        ("untyped a --from -", 2, "cannot be given with --from"),
        ("untyped --from missing.csv", 2, "No such file"),
        ("untyped --from - --encoding klingon", 2, "no encoding"),
    ],
)
def test_a_mistake_gets_a_message(cli, app, ran, words, status, message):
    assert message in cli.refusal(status, f"enqueue {words}", stdin=b"value\na")
    assert not any(app.jobs.counts().values())
