import base64
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.certificates import make_certificates
from tests.servers import InfluxDB, free_port
from tests.stores.intervals import DAY_S, START_S, intervals
from tests.stores.stub import stub_server
from wattlens.errors import WattlensError
from wattlens.results import Point
from wattlens.settings.influxdb import InfluxSettings
from wattlens.stores import StoreError
from wattlens.stores.influx import InfluxStore
from wattlens.stores.lines import encode_points, meter_of


def connect(url, **keys):
    return InfluxStore(InfluxSettings(url=url, **keys))


@given(st.text(min_size=1), st.text())
def test_any_text_makes_one_line_that_influxdb_accepts(influxdb, tag, text):
    lines = encode_points([Point("feedback", 1000, {"item": tag, "meter": "a b"}, {"action": text})])
    assert [(line.count("\n"), meter_of(line)) for line in lines] == [(0, "a b")]
    with connect(influxdb.url, database="any_text") as store:
        store.send("any_text", lines)


def test_detail_goes_to_its_own_database_and_neither_expires(influxdb, database):
    with connect(influxdb.url, database=database, detail_database=f"{database} detail") as store:
        assert store.verify().startswith("InfluxDB ")
        store.add_intervals(intervals())
        assert (len(store.read("energy")), len(store.read("power"))) == (1, 150)
    for name, measurement in ((database, "energy"), (f"{database} detail", "power")):
        assert influxdb.query(name, "SHOW MEASUREMENTS") == [{"name": measurement}]
        assert [policy["duration"] for policy in influxdb.query(name, "SHOW RETENTION POLICIES")] == ["0s"]


def test_tls_is_verified_and_credentials_and_rights_are_explained(tmp_path):
    tls = make_certificates(tmp_path)
    with InfluxDB(tmp_path, auth=True, tls=tls) as server:
        admin = {"username": server.ADMIN[0], "password": server.ADMIN[1]}
        with connect(server.url, ca_file=tls.ca, **admin) as store:
            store.add_intervals(intervals())
            assert len(store.read("power")) == 150
        server.query("", "CREATE USER reader WITH PASSWORD 'hunter2'; GRANT READ ON wattlens TO reader")
        reader = {"username": "reader", "password": "hunter2", "ca_file": tls.ca}
        for url, keys, message in [
            (server.url, admin, "certificate verify failed.*influxdb.ca_file"),
            (server.url, {"ca_file": tls.ca, "token": "hunter2"}, "401.*influxdb.token"),
            (server.url, {"ca_file": tmp_path / "absent"}, "cannot load influxdb.ca_file"),
            (server.url, reader, "403.*rights"),
            (f"http://127.0.0.1:{free_port()}", {}, "cannot reach InfluxDB.*refused"),
        ]:
            with pytest.raises(WattlensError, match=message) as raised, connect(url, **keys) as store:
                store.verify()
            assert "hunter2" not in str(raised.value)


def test_a_client_certificate_is_presented(tmp_path):
    tls, point = make_certificates(tmp_path), Point("agent", 1000, {}, {"meters": 1})
    with stub_server(tls) as server:
        with connect(server.url, ca_file=tls.ca) as store, pytest.raises(StoreError):
            store.write([point])
        with connect(server.url, ca_file=tls.ca, cert_file=tls.client_cert, key_file=tls.client_key) as store:
            store.write([point])
    assert len(server.requests) == 1


def test_the_clients_generated_models_stay_out_of_memory_and_can_still_be_imported():
    script = """import sys, wattlens.stores.influx
assert "reactivex" not in sys.modules
from influxdb_client import InfluxDBClient
assert "reactivex" in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_token_is_sent_as_the_basic_password():
    with stub_server() as server, connect(server.url, token="abc==") as store:
        store.write([Point("agent", 1000, {}, {"meters": 1})])
    (request,) = server.requests
    assert (request.path, request.query) == ("/write", {"db": "wattlens", "precision": "ms"})
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"wattlens:abc==").decode()
    assert request.lines == ["agent meters=1.0 1000"]


def test_reads_split_themselves_under_influxdb_3s_file_limit():
    times_ms = [(START_S + day * DAY_S) * 1000 for day in range(30)]

    def answer(request):
        query = request.query["q"]
        start_ms, end_ms = (int(ns) // 1_000_000 for ns in re.findall(r"time \S+ (\d+)", query))
        values = [[time_ms, 1] for time_ms in times_ms if start_ms <= time_ms < end_ms]
        if len(values) > 3:
            return 500, {"error": "External error: Query would exceed file limit of 432 parquet files."}
        values = values[-1:] if "DESC" in query else values[:1] if "LIMIT" in query else values
        return 200, {"results": [{"series": [{"columns": ["time", "rating"], "values": values}]}]}

    with stub_server() as server, connect(server.url) as store:
        server.answer = answer
        assert store.span("feedback") == (times_ms[0], times_ms[-1])
        assert store.read("feedback").time_ms.tolist() == times_ms
        assert store.read("energy").time_ms.tolist() == times_ms


def test_an_error_inside_a_200_is_an_error(influxdb, database):
    with connect(influxdb.url, database=database) as store, pytest.raises(StoreError, match="not found"):
        store.read("energy")
