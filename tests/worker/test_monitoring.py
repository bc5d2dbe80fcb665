"""A real worker's health port, metrics and JSON log."""

import json
import os
import signal
import socket
import struct
from contextlib import closing
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import servers
from tests.fleet import PATIENCE
from tests.waiting import until

SOUND = "from tests.worker.tasks import app"


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def get(port, path="/health", method="GET"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def wait_for_health(port, status):
    return until(lambda: (reply := get(port))[0] == status and reply[1])


def test_a_full_worker_is_healthy_and_a_stopping_one_is_not(fleet, port):
    worker = fleet.start("--health-port", port, "--threads", 1)
    assert get(port) == (200, "ok\n")
    fleet.tasks.hold.enqueue("gate")
    fleet.wait_for("start")
    assert wait_for_health(port, 200) == "ok\n"
    assert (get(port, "/healthz/?probe=1", "HEAD"), get(port, "/other")[0]) == ((200, ""), 404)
    worker.signal(signal.SIGTERM)
    assert wait_for_health(port, 503) == "It is stopping.\n"
    fleet.open("gate")
    assert worker.wait() == 0


@pytest.mark.parametrize("kind", ["postgres", "redis"])
def test_health_follows_the_store_through_an_outage(fleet, port, kind):
    with getattr(servers, kind)() as server:
        worker = fleet.start("--health-port", port, lease=1, FAIRLANE_URL=f"{server.url}?timeout=0.5")
        wait_for_health(port, 200)
        server.stop()
        wait_for_health(port, 503)
        with socket.create_connection(("127.0.0.1", port)) as impatient:
            impatient.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            impatient.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert get(port, "/metrics")[0] == 503
        server.start()
        wait_for_health(port, 200)
        assert "Traceback" not in worker.log


def test_a_store_that_answers_but_takes_no_writes_makes_a_worker_unhealthy(fleet, port):
    with servers.redis(save="") as server:
        fleet.start("--health-port", port, lease=1, FAIRLANE_URL=server.url)
        wait_for_health(port, 200)
        server.ask("CONFIG SET min-replicas-to-write 1")
        assert "lease" in wait_for_health(port, 503)


def test_a_worker_whose_executors_cannot_load_the_app_is_unhealthy(fleet, port):
    fleet.write("shop.py", SOUND)
    worker = fleet.start("--health-port", port, app="shop")
    wait_for_health(port, 200)
    fleet.write("shop.py", "raise RuntimeError('half deployed')")
    for executor in worker.descendants():
        os.kill(executor.pid, signal.SIGKILL)
    worker.wait_for_log("half deployed")
    assert get(port) == (503, "It has no executor that is ready.\n")
    fleet.write("shop.py", SOUND)
    wait_for_health(port, 200)


def test_a_worker_whose_executors_have_lost_its_tasks_is_unhealthy(fleet, port):
    fleet.write("shop.py", SOUND)
    worker = fleet.start("--health-port", port, app="shop")
    fleet.write("shop.py", "from tests.journal import fleet_app\napp = fleet_app()")
    for executor in worker.descendants():
        os.kill(executor.pid, signal.SIGKILL)
    until(lambda: "none of its tasks" in get(port)[1])


def test_a_port_that_is_taken_stops_the_worker_with_a_message(fleet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        worker = fleet.launch("--health-port", taken.getsockname()[1])
        assert worker.wait() == 1
    assert "Cannot listen for health checks" in worker.log and "Traceback" not in worker.log


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres", "redis"])
def test_metrics_count_this_workers_runs_and_the_stores_backlog(fleet, port):
    echo, complain, queue = fleet.tasks.echo, fleet.tasks.complain, 'a"\\\nb'
    fleet.app.queues.pause(queue)
    fleet.app.enqueue_many(echo.using(group=f"tenant{n}").bind(n) for n in range(20))
    fleet.app.enqueue_many([complain.bind("no"), *[echo.using(queue=queue).bind(1)] * 3])
    fleet.start("--health-port", port)

    def samples():
        families = text_string_to_metric_families(get(port, "/metrics")[1])
        return {
            (s.name.removeprefix("fairlane_"), *s.labels.values()): s.value
            for f in families
            for s in f.samples
        }

    until(lambda: samples().get(("outcomes_total", "failed", "default", complain.name)))
    until(lambda: samples().get(("outcomes_total", "succeeded", "default", echo.name)) == 20)
    found = samples()
    assert found["starts_total", "default", complain.name] == 2
    assert found["outcomes_total", "retried", "default", complain.name] == found["workers",] == 1
    assert (
        found["run_seconds_count", "default", echo.name]
        == found["wait_seconds_count", "default", echo.name]
        == 20
    )
    assert found["backlog", queue] == found["blocked_jobs", queue, "paused"] == 3
    assert found["oldest_job_age_seconds", queue] > 0 == found["backlog", "default"]
    assert "tenant" not in repr(found)


def test_queues_past_the_hundredth_share_one_label(app):
    app.enqueue_many(app.tasks.intake("t").call(options={"queue": f"q{n:03}"}) for n in range(130))
    families = text_string_to_metric_families(app.stats.prometheus().decode())
    backlog = {
        s.labels["queue"]: s.value for f in families for s in f.samples if f.name == "fairlane_backlog"
    }
    assert (len(backlog), backlog["(other)"]) == (101, 30)


CHATTY = """
import logging, warnings
from tests.worker.tasks import app

log = logging.getLogger("shop")

@app.task(name="talk")
def talk(text):
    log.info("%s", text, extra={"order": 7, "ratio": float("nan"), "by": {(1, 2): 3}, "job_id": "forged"})
    warnings.warn("mind")

@app.task(name="atalk")
async def atalk():
    try:
        1 / 0
    except ZeroDivisionError:
        log.exception("caught")
"""


@pytest.mark.parametrize("processes", [0, 1])
def test_every_line_of_a_json_log_is_json_and_names_its_job(fleet, processes):
    fleet.write("shop.py", CHATTY)
    text = 'a "line"\nand\x1b[2J\u2028more'
    talk, atalk = fleet.app.enqueue("talk", [text], group="acme"), fleet.app.enqueue("atalk")
    failing = fleet.tasks.complain.enqueue("out of paper")
    worker = fleet.launch("--burst", "--log-format", "JSON", "--processes", processes, app="shop")
    assert worker.wait() == 0
    lines = [json.loads(line, parse_constant=pytest.fail) for line in worker.log.splitlines()]
    said, warned = (line for line in lines if line.get("job_id") == talk.id)
    assert (said["message"], said["group"], said["attempt"], said["order"]) == (text, "acme", 1, 7)
    assert "mind" in warned["message"]
    assert "ZeroDivisionError" in next(line for line in lines if line.get("job_id") == atalk.id)["exception"]
    assert [line["level"] for line in lines if line.get("job_id") == failing.id] == ["WARNING", "ERROR"]
    assert "job_id" not in lines[-1] and lines[-1]["message"] == "Stopped."
