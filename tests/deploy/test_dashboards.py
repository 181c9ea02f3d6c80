"""Grafana itself is not run: its schema checks the files, and real InfluxDB answers their queries."""

import json
import re
import time
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
import yaml

from deploy.compose.healthcheck import fault_of
from deploy.grafana.build import FOLDER, render
from tests.agent.running import METERS, RunningAgent, publish
from tests.cli import wattlens, write_settings
from tests.deploy.shipped import DEPLOY
from tests.servers import Mosquitto
from wattlens.colours import APPLIANCE_COLOURS
from wattlens.simulation import simulate

DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/*.json"))}
DATABASES = {"wattlens": "dashboards", "wattlens-detail": "dashboards_detail"}
MACROS = ("timeFilter", "__interval")
FEEDBACK = "wattlens/feedback/{}"
HOMES = [f"home{n:02}" for n in range(1, 16)]
SETTINGS = f"""
timezone = "Europe/London"
[agent]
quiet_after_s = 2
[tariff]
price_per_kwh = 0.27
[[feeders]]
meter = "home01"
supplies = ["home02"]
{METERS}
[[meters]]
id = "home00"
location = ["north"]
"""


def test_the_committed_files_are_what_the_generator_writes():
    assert {path: path.read_text() for path in FOLDER.glob("*/*.json")} == render(), (
        "run: python -m deploy.grafana.build"
    )


@pytest.mark.parametrize("name", DASHBOARDS)
def test_grafanas_schema_accepts_the_dashboard(shared, name):
    schema = json.loads((shared / "reference/grafana_dashboard.jsonschema.json").read_text())
    jsonschema.validate(DASHBOARDS[name], schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(DASHBOARDS[name] | {"panles": []}, schema)


def test_provisioning_matches_the_dashboards_and_theft_is_for_operators():
    def load(kind):
        return yaml.safe_load((FOLDER.parent / "provisioning" / kind / "wattlens.yaml").read_text())

    assert {source["uid"] for source in load("datasources")["datasources"]} == set(DATABASES)
    folders = {
        p["options"]["path"].rpartition("/")[2]: p["folderUid"] for p in load("dashboards")["providers"]
    }
    for path in FOLDER.glob("*/*.json"):
        shows_theft = re.search(r'FROM \\"(theft|feeder)', path.read_text())
        assert folders[path.parent.name] == "wattlens-operators" or not shows_theft


def test_panels_fit_the_page_without_overlap():
    for board in DASHBOARDS.values():
        places = [panel["gridPos"] for panel in board["panels"]]
        cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
        assert len(cells) == len(set(cells))
        assert max(cells)[0] == 23


@pytest.fixture(scope="module")
def settings_file(influxdb, tmp_path_factory):
    """Fills InfluxDB up to now, by the real agent and refresh: one fast home and fifteen hourly ones."""
    folder = tmp_path_factory.mktemp("dashboards")
    now = datetime.fromtimestamp(time.time() // 3600 * 3600, UTC)

    def readings(seed, days, end=now, **keys):
        return simulate(seed, days=days, start=end - timedelta(days), **keys).payloads()

    def total(query, database="dashboards"):
        return sum(row["count"] for row in influxdb.query(database, query))

    with Mosquitto(folder) as broker:
        config = write_settings(folder, SETTINGS, broker, influxdb, "dashboards")
        config.write_text(config.read_text() + 'detail_database = "dashboards_detail"\n')
        with RunningAgent(config) as agent:
            history = readings(1, 34, now - timedelta(1), period_s=3600)
            publish(broker.port, "home00", [*history, *readings(1, 1, period_s=30), b'{"power_w": 250}'])
            for seed, meter in enumerate(HOMES):
                publish(broker.port, meter, readings(seed, 7, period_s=3600))
                if seed % 4 == 3:
                    publish(
                        broker.port, meter, [b'{"item": "time_of_use", "action": "adopted"}'], topic=FEEDBACK
                    )
            recent = f'SELECT count("mains_kwh") FROM "energy" WHERE time = {int(now.timestamp()) - 7200}s'
            agent.wait_until(lambda: total(recent) == 16)
            agent.wait_until(lambda: total('SELECT count("mains_w") FROM "power_live"', "dashboards_detail"))
            agent.stop()
    wattlens("refresh", "--config", config)
    return config


def expand(text, values):
    def value(found):
        name, _, form = (found[1] or found[2]).partition(":")
        assert form or name in MACROS or "SELECT" not in text, f"{name} needs a format"
        return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", values[name]) if form == "regex" else values[name]

    return re.sub(r"\$\{([\w:]+)\}|\$(\w+)", value, text)


def transformed(names, steps):
    """The columns' names after the panel's transformations, each of which must find its columns."""
    for step in steps:
        options = step["options"]
        if step["id"] == "sortBy":
            assert options["sort"][0]["field"] in names
        elif step["id"] == "organize":
            assert set(options["renameByName"]) <= {"Time", *names}
            names = set(options["renameByName"].values())
        elif step["id"] == "renameByRegex":
            regex, replacement = options["regex"].split("/")[1], options["renamePattern"].replace("$", "\\")
            names = {re.sub(regex, replacement, name) for name in names}
    return names


def answers(influxdb, board, databases=DATABASES):
    """Each panel with its rows, after the variables and macros have been filled in as Grafana does."""
    values = {"__interval": "2m"}
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            rows = influxdb.query(databases[variable["datasource"]["uid"]], expand(variable["query"], values))
            first = min((list(row.values())[1] for row in rows), default="")
        else:
            first = variable["query"]
        values[variable["name"]] = str(first)
    for panel in board["panels"]:
        span = panel.get("timeFrom", board["time"]["from"]).removeprefix("now-").removesuffix("/d")
        now_ms, span_ms = (
            time.time_ns() // 10**6,
            int(span[:-1]) * {"h": 3_600_000, "d": 86_400_000}[span[-1]],
        )
        values["timeFilter"] = f"time >= {now_ms - span_ms}ms and time <= {now_ms}ms"
        expand(panel["title"], values)
        database = databases[panel["datasource"]["uid"]]
        yield panel, [influxdb.query(database, expand(each["query"], values)) for each in panel["targets"]]


def test_a_new_installation_shows_empty_panels_and_no_error(influxdb, database):
    influxdb.query("", f"CREATE DATABASE {database}")
    empty = dict.fromkeys(DATABASES, database)
    assert not any(any(rows) for board in DASHBOARDS.values() for _, rows in answers(influxdb, board, empty))


def test_every_panel_gets_rows_and_finds_the_columns_it_styles(influxdb, settings_file, monkeypatch):
    assert len(DASHBOARDS) == 4
    for panel, results in (found for board in DASHBOARDS.values() for found in answers(influxdb, board)):
        assert all(results), panel["title"]
        rows = [row for rows in results for row in rows]
        names = {name for row in rows for name in row}
        assert names == {name for row in rows for name, value in row.items() if value is not None}, panel[
            "title"
        ]

        shown = transformed(names, panel["transformations"])
        colours = {}
        for rule in panel["fieldConfig"]["overrides"]:
            (name,) = rule["matcher"]["options"]["names"]
            assert name in shown, panel["title"]
            colours[name.replace(" ", "_")] = rule["properties"][0]["value"].get("fixedColor")
        assert colours == APPLIANCE_COLOURS or "kettle" not in str(names)

    # Here because they need the same filled database.
    check_the_measurements_page(influxdb)
    assert fault_of("agent", settings_file) is fault_of("refresh", settings_file) is None
    monkeypatch.setenv("WATTLENS_AGENT__GATEWAY", "another")
    assert fault_of("agent", settings_file) == "no `agent` point in the last 300 s"


def check_the_measurements_page(influxdb):
    documented = set(re.findall(r"`(\w+)`", (DEPLOY.parent / "docs/measurements.md").read_text()))
    keys = {
        next(iter(row.values()))
        for database in DATABASES.values()
        for kind in ("MEASUREMENTS", "TAG KEYS", "FIELD KEYS")
        for row in influxdb.query(database, f"SHOW {kind}")
    }
    patterned = re.compile(rf"({'|'.join(APPLIANCE_COLOURS)}|h\d\d)_(w|kwh)")
    assert {key for key in keys - documented if not patterned.fullmatch(key)} == set()
