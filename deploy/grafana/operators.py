"""The dashboards for operators only: theft, and the gateway's health."""

from typing import Any

from deploy.grafana.parts import (
    BARS,
    BY_DAY,
    KWH,
    METER,
    METERS,
    SHARE,
    TIMEZONE,
    Json,
    dashboard,
    link,
    panel,
    shown_as,
    table,
    variable,
)


def theft() -> Json:
    panels = [
        table(
            "Leads",
            (24, 13),
            'SELECT last("flagged") AS "flagged", "score", "since", "lost_kwh", "reason" '
            'FROM "theft" WHERE $timeFilter GROUP BY "meter"',
            {"meter": "Meter", "score": "Score", "flagged": "Flag", "reason": "Reason"}
            | {"since": "Since", "lost_kwh": "Lost (kWh)"},
            sort="-score",
            coloured="flagged",
            about="Each meter's newest score. A flag is a lead for inspection, never proof.",
            more={"timeFrom": "7d"},
            mappings=shown_as(true=("Inspect", "red"), false=("No", "text")),
            links=[link("Show its history", url="/d/wattlens-theft?var-meter=${__data.fields.Meter}")],
        ),
        panel(
            "timeseries",
            "Score of $meter",
            (12, 8),
            f'SELECT "score" AS "Score" FROM "theft" WHERE {METER} AND $timeFilter',
            about="0.5 is as odd as 1 honest meter in 100, and 0.9 as 1 in 900.",
            min=0,
            max=1,
        ),
        panel(
            "timeseries",
            "Energy a day of $meter",
            (12, 8),
            f'SELECT sum("mains_kwh") AS "Metered" FROM "energy" WHERE {METER} AND $timeFilter {BY_DAY}',
            custom=BARS,
            min=0,
            **KWH,
        ),
        panel(
            "timeseries",
            "Feeders' unexplained loss",
            (12, 8),
            'SELECT "unexplained_share" FROM "feeder" WHERE $timeFilter GROUP BY "meter"',
            about="Of the energy supplied, after technical loss. Needs [[feeders]] in the settings.",
            alias="$tag_meter",
            **SHARE,
        ),
        table(
            "Feeders in this time range (kWh)",
            (12, 8),
            'SELECT sum("supplied_kwh") AS "supplied", sum("metered_kwh") AS "metered", '
            'sum("unexplained_kwh") AS "unexplained" FROM "feeder" WHERE $timeFilter GROUP BY "meter"',
            {"meter": "Feeder", "supplied": "Supplied", "metered": "Metered", "unexplained": "Unexplained"},
            sort="-unexplained",
            decimals=0,
        ),
    ]
    return dashboard("Theft", [METERS, TIMEZONE], panels, span="60d", refresh="1h")


def gateway() -> Json:
    ours = 'FROM "agent" WHERE "gateway" =~ /^${gateway:regex}$/'

    def now(title: str, field: str, **keys: Any) -> Json:
        query = f'SELECT last("{field}") {ours} AND time > now() - 3m'
        return panel("stat", title, (4, 4), query, noValue="Silent", **keys)

    def trend(title: str, unit: str, about: str, function: str = "max", **labels: str) -> Json:
        fields = ", ".join(f'{function}("{field}") AS "{label}"' for field, label in labels.items())
        query = f"SELECT {fields} {ours} AND $timeFilter GROUP BY time($__interval) fill(null)"
        return panel(
            "timeseries", title, (8, 7), query, about=about, more={"interval": "2m"}, unit=unit, min=0
        )

    any_field = {"reduceOptions": {"calcs": ["lastNotNull"], "fields": "/^last$/"}}  # not only numbers
    connection = shown_as(true=("Connected", "green"), false=("Away", "red"))
    panels = [
        now("Broker", "connected", mappings=connection, options=any_field),
        now("Meters", "meters"),
        now("Lag", "lag_s", unit="s"),
        now("Waiting for InfluxDB", "outbox_rows", unit="short"),
        now("Memory", "memory_mb", unit="decmbytes"),
        now("Local store", "store_mb", unit="decmbytes"),
        trend(
            "Rates",
            "suffix:/s",
            "",
            "mean",
            messages_per_s="Messages",
            readings_per_s="Readings",
            live_per_s="Live values",
        ),
        trend("Lag", "s", "The age of the oldest message or window that waits.", lag_s="Lag"),
        trend("Waiting", "short", "", backlog="Windows to disaggregate", outbox_rows="Rows for InfluxDB"),
        trend(
            "Messages not used",
            "short",
            "The agent's log and `wattlens check` say why.",
            "sum",
            rejected="Rejected",
            late="Too late",
            over_limit="Over a limit",
        ),
        trend(
            "Trouble with results",
            "short",
            "Counted from the agent's start.",
            failed_writes="Failed writes",
            refused_lines="Lines that InfluxDB refused",
            dropped_rows="Rows dropped at the disk bound",
        ),
        trend("Processor", "percentunit", "Of one core.", "mean", cpu_share="Agent"),
        trend("Memory and disk", "decmbytes", "", memory_mb="Memory", store_mb="Store", journal_mb="Journal"),
        panel(
            "timeseries",
            "Coverage of $meter",
            (16, 7),
            f'SELECT "coverage" AS "Coverage" FROM "energy" WHERE {METER} AND $timeFilter',
            about="The share of each quarter hour that the meter's readings account for.",
            custom=BARS,
            min=0,
            max=1,
            **SHARE,
        ),
    ]
    gateways = variable("gateway", 'SHOW TAG VALUES FROM "agent" WITH KEY = "gateway"')
    return dashboard("Gateway health", [gateways, METERS], panels, span="24h", refresh="1m")
