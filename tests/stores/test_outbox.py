import logging
from types import SimpleNamespace

import pytest

from edge_agent.delivery import Delivery
from edge_agent.outbox import Outbox
from tests.servers import InfluxDB, wait_until
from tests.stores.intervals import DAY_S, START_S, intervals
from tests.stores.stub import stub_server
from wattlens.results import Point
from wattlens.settings import Settings
from wattlens.settings.influxdb import InfluxSettings
from wattlens.stores import LocalStore


@pytest.fixture
def store(tmp_path):
    with LocalStore(tmp_path / "state") as opened:
        yield opened


@pytest.fixture
def stub(store):
    """A delivery to the stub server, on a clock that the test moves."""
    with stub_server() as server:
        server.clock = SimpleNamespace(now_s=0.0)
        settings = InfluxSettings(url=server.url, detail_database="detail")
        server.delivery = Delivery(settings, store, lambda: server.clock.now_s)
        server.writes = lambda: [request for request in server.requests if request.path == "/write"]
        yield server


def drain(delivery):
    while delivery.send_some():
        pass
    delivery.settle()


def settings_for(store, **tables):
    return Settings.model_validate({"state_dir": store.path.parent, **tables})


def cycles(count, meter="a"):
    return [Point("cycle", 1000 * n, {"meter": meter}, {"duration_s": n}) for n in range(count)]


def live(meter, time_ms=1000):
    return Point("power_live", time_ms, {"meter": meter}, {"mains_w": 5})


def count(influxdb, database, measurement):
    return len(influxdb.query(database, f"SELECT * FROM {measurement}"))


def test_results_outlast_an_outage_and_a_restart(store, tmp_path):
    with InfluxDB(tmp_path) as server:
        settings = settings_for(store, influxdb={"url": server.url})
        with Outbox(settings) as outbox:
            store.add_intervals(intervals(count=2))
            outbox.send_live([live("a")])
            wait_until(lambda: count(server, "wattlens", "power") == 300)
        server.kill()

        with Outbox(settings) as outbox:
            store.add_intervals(intervals(count=120, start_s=START_S + DAY_S))
            store.write(cycles(3))
            wait_until(lambda: outbox.health()["failed_writes"])
        assert (len(store.read("energy")), outbox.health()["outbox_rows"]) == (120, 243)

        with Outbox(settings) as outbox:
            wait_until(lambda: outbox.health()["failed_writes"])
            server.start()
            wait_until(lambda: server.query("wattlens", "SELECT * FROM power LIMIT 1 OFFSET 18299"))
        counts = [count(server, "wattlens", name) for name in ("energy", "power", "cycle", "power_live")]
    assert counts == [122, 122 * 150, 3, 1]
    assert store.span("energy") is store.span("power") is store.span("cycle") is None


def test_a_refused_line_is_set_aside_and_sent_once_the_cause_is_mended(store, influxdb, database):
    settings = InfluxSettings(url=influxdb.url, database=database)
    delivery = Delivery(settings, store)
    delivery.influx.send(database, ['cycle,meter=old note="text" 1'])
    store.write([*cycles(20), Point("cycle", 5, {"meter": "b c"}, {"note": 1}), *cycles(20, "d")])
    drain(delivery)

    assert (count(influxdb, database, "cycle"), delivery.refused_lines) == (41, 1)
    ((meter, reason),) = store.connection.execute("SELECT meter, reason FROM refused")
    assert meter == "b c"
    assert "field type conflict" in reason

    influxdb.query(database, "DROP MEASUREMENT cycle")
    drain(Delivery(settings, store))
    assert influxdb.query(database, "SELECT note FROM cycle") == [{"time": 5, "note": 1}]
    assert store.value("SELECT count(*) FROM refused") == 0


def test_points_older_than_the_database_keeps_are_counted(store, influxdb, database, caplog):
    influxdb.query("", f"CREATE DATABASE {database} WITH DURATION 1d")
    delivery = Delivery(InfluxSettings(url=influxdb.url, database=database), store)
    store.write(cycles(50))
    drain(delivery)
    assert (delivery.refused_lines, delivery.waiting_rows()) == (50, 0)
    assert "50 points were older than" in caplog.text


@pytest.mark.parametrize("status", [400, 422])
def test_a_server_that_stores_nothing_of_a_bad_batch_still_gets_the_good_lines(store, stub, status):
    stored = []

    def answer(request):
        if any("meter=bad" in line for line in request.lines):
            return status, {"code": "invalid", "message": "unable to parse"}
        stored.extend(request.lines)
        return 204

    stub.answer = answer
    store.write([*cycles(100), *cycles(1, "bad"), *cycles(100, "b")])
    drain(stub.delivery)

    assert len(stored) == len(set(stored)) == 200
    assert store.connection.execute("SELECT meter, reason FROM refused").fetchall() == [
        ("bad", "unable to parse")
    ]
    assert len(stub.writes()) < 20


def test_a_batch_that_is_too_large_is_halved(store, stub):
    stub.answer = lambda request: 413 if len(request.lines) > 30 else 204
    store.write(cycles(100))
    drain(stub.delivery)
    assert [len(request.lines) for request in stub.writes()] == [100, 50, 25, 25, 50, 25, 25]
    assert stub.delivery.refused_lines == 0


def test_a_link_too_slow_for_a_whole_batch_still_drains(store, stub):
    stored = set()
    stub.answer = lambda request: 504 if len(request.lines) > 400 else stored.update(request.lines) or 204
    store.add_intervals(intervals(count=20))
    stub.delivery.add_live([live("a", time_ms) for time_ms in range(1000)])
    for stub.clock.now_s in range(0, 900, 30):
        drain(stub.delivery)
    assert len(stored) == 20 * 151 + 1000 + 1
    assert (stub.delivery.waiting_rows(), stub.delivery.refused_lines) == (0, 0)


@pytest.mark.parametrize(
    "answer",
    [
        *(401, 403, 404, 429, 500, 503),
        (400, "Client sent an HTTP request to an HTTPS server."),
        (302, "", {"Location": "/login"}),
        (200, "<h1>Sign in</h1>", {"Content-Type": "text/html"}),
    ],
)
def test_a_fault_that_is_not_the_lines_keeps_them(store, stub, answer, caplog):
    stub.answer = lambda _: answer
    store.write(cycles(4))
    drain(stub.delivery)
    assert (stub.delivery.waiting_rows(), len(store.read("cycle"))) == (4, 4)
    assert "Results wait on disk" in caplog.text

    stub.answer, stub.clock.now_s = lambda _: 204, 1
    drain(stub.delivery)
    assert (len(stub.writes()[-1].lines), len(store.read("cycle"))) == (4, 0)


def test_pauses_double_up_to_30_s_and_the_log_stays_short(store, stub, caplog):
    tried_s = []
    stub.answer = lambda _: tried_s.append(stub.clock.now_s) or 503
    store.write(cycles(1))
    for tick in range(200):
        stub.clock.now_s = tick / 2
        stub.delivery.send_some()
    assert tried_s == [0, 0.5, 1.5, 3.5, 7.5, 15.5, 31.5, 61.5, 91.5]
    assert len(caplog.records) == 1


def test_retry_after_holds_back_everything(store, stub):
    stub.answer = lambda _: (503, "busy", {"Retry-After": "120"})
    store.add_intervals(intervals())
    stub.delivery.add_live([live("a")])
    for stub.clock.now_s, requests in ((0, 1), (119, 1), (120, 2)):
        stub.delivery.hurry()
        stub.delivery.send_some()
        assert len(stub.requests) == requests


def test_live_values_go_first_and_a_missing_detail_bucket_does_not_hold_up_energy(store, stub):
    store.add_intervals(intervals())
    stub.delivery.add_live([live("a"), live("a", 2000)])
    drain(stub.delivery)
    sent = [(r.query["db"], r.lines[0].split(",")[0], len(r.lines)) for r in stub.writes()]
    assert sent == [
        *(("detail", "power_live", 2), ("wattlens", "seen", 1)),
        *(("wattlens", "energy", 1), ("detail", "power", 150)),
    ]

    stub.answer = lambda request: 404 if request.query["db"] == "detail" else 204
    store.add_intervals(intervals(["b"]))
    stub.delivery.add_live([live("b")])
    drain(stub.delivery)
    assert (len(store.read("energy")), len(store.read("power"))) == (0, 150)


def test_a_forgotten_meters_live_values_are_not_sent(stub):
    stub.delivery.add_live([live("a"), live("b")])
    stub.delivery.forget("a")
    drain(stub.delivery)
    assert {line.split()[0] for r in stub.writes() for line in r.lines} == {
        "power_live,meter=b",
        "seen,meter=b",
    }


def test_without_influxdb_the_store_is_pruned_and_bounded_loudly(store, caplog):
    store.add_intervals(intervals(["old"], count=3, step_s=40 * DAY_S))
    with Outbox(settings_for(store)):
        wait_until(lambda: len(store.read("power")) == 150)
    assert not caplog.records

    store.add_intervals(intervals(count=3000))
    with Outbox(settings_for(store, storage={"max_mb": 1})) as outbox:
        wait_until(lambda: outbox.health()["dropped_rows"] and 0 < outbox.health()["store_mb"] <= 1)
    assert caplog.records[0].levelno == logging.ERROR
    assert "of power; raise storage.max_mb" in caplog.text
    assert len(store.read("energy")) == 3003
