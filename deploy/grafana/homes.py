"""The dashboards about homes: one home, and the fleet."""

from deploy.grafana.parts import (
    AREAS,
    BARS,
    BY_DAY,
    KWH,
    METER,
    METERS,
    REFRESH,
    REFRESHED,
    TIMEZONE,
    WATTS,
    Json,
    by_appliance,
    dashboard,
    panel,
    shown_as,
    table,
    variable,
)
from wattlens.colours import APPLIANCE_COLOURS

_LAST_MONTH = {"timeFrom": "now-30d/d"}
_PORTRAIT_FIELDS = (
    '"name", "meters", "daily_kwh", round("base_w") AS "base_w", round("peak_w") AS "peak_w", "peak_hour", '
    'round("night_share" * 100) AS "night", round("evening_share" * 100) AS "evening"'
)
_PORTRAIT = {
    "name": "Portrait",
    "meters": "Meters",
    "daily_kwh": "kWh a day",
    "base_w": "Base (W)",
    "peak_w": "Peak (W)",
    "peak_hour": "Peak hour",
    "night": "Night (%)",
    "evening": "Evening (%)",
}


def home() -> Json:
    price = {"type": "textbox", "name": "price", "label": "Flat price per kWh", "query": "0.30"}
    now = f'FROM "power_live" WHERE {METER} AND time > now() - 20m'
    energy = f'FROM "energy" WHERE {METER} AND $timeFilter'
    stacked = f"WHERE {METER} AND $timeFilter GROUP BY time($__interval)"
    appliances = {name: (name.replace("_", " "), colour) for name, colour in APPLIANCE_COLOURS.items()}
    panels = [
        panel("stat", "Power now", (5, 6), f'SELECT last("mains_w") {now}', noValue="Silent", unit="watt"),
        by_appliance("bargauge", "Appliances now", (9, 6), f"SELECT last(/_w$/) {now}", min=0, **WATTS),
        panel("stat", "Used in this time range", (5, 6), f'SELECT sum("mains_kwh") {energy}', **KWH),
        panel(
            "stat",
            "Always on",
            (5, 6),
            f'SELECT percentile("mains_kwh", 5) * 4000 {energy} AND "coverage" > 0.99 AND "export_kwh" = 0',
            about="The 5th percentile of the quarter hours' mean power, leaving out those with export.",
            more={"timeFrom": "7d"},
            **WATTS,
        ),
        by_appliance(
            "timeseries",
            "Power by appliance",
            (17, 10),
            f'SELECT mean(/_w$/) FROM "power" {stacked} fill(null)',
            about="Final values, which come 20 to 35 minutes after the readings. A gap is unknown, not zero.",
            custom=AREAS,
            **WATTS,
        ),
        by_appliance(
            "timeseries",
            "Live",
            (7, 10),
            f'SELECT mean(/_w$/) FROM "power_live" {stacked} fill(none)',
            about="First estimates, made without seeing what comes next.",
            more={"timeFrom": "1h"},
            custom=AREAS,
            **WATTS,
        ),
        by_appliance(
            "timeseries",
            "Energy a day",
            (14, 9),
            f"SELECT sum(/_kwh$/) {energy} {BY_DAY}",
            f'SELECT sum("export_kwh") * -1 AS "export" {energy} {BY_DAY}',
            more=_LAST_MONTH,
            custom=BARS,
            **KWH,
        ),
        panel(
            "timeseries",
            "Cost a day",
            (10, 9),
            'SELECT sum("cost") AS "By your tariff", sum("mains_kwh") * ${price:raw} AS "At the flat price" '
            f"{energy} {BY_DAY}",
            about="By [tariff] in the settings, less export; and for comparison at the price typed above.",
            more=_LAST_MONTH,
            custom={"lineInterpolation": "stepAfter", "fillOpacity": 15, "axisSoftMin": 0},
            decimals=2,
        ),
        table(
            "Recommendations",
            (24, 11),
            'SELECT "title", "reason", round("saving_kwh_per_year") AS "kwh", '
            'round("saving_money_per_year") AS "money", "score" '
            f'FROM "recommendation" WHERE {METER} AND {REFRESHED}',
            {"title": "What", "reason": "Why", "kwh": "Saves a year (kWh)", "money": "Saves a year (money)"},
            sort="-score",
        ),
        table(
            "Cycles",
            (24, 9),
            'SELECT "appliance"::tag, "duration_s" / 60 AS "minutes", "energy_kwh" FROM "cycle" '
            f"WHERE {METER} AND $timeFilter AND \"appliance\" != 'fridge' ORDER BY time DESC LIMIT 200",
            {"Time": "Start", "appliance": "Appliance", "minutes": "Minutes", "energy_kwh": "kWh"},
            about="Finished runs, without the fridge's.",
            coloured="appliance",
            mappings=shown_as(**appliances),
        ),
    ]
    return dashboard("Home", [METERS, price, TIMEZONE, REFRESH], panels, span="24h", refresh="1m")


def fleet() -> Json:
    segments = variable(
        "segment",
        f'SELECT distinct("segment") FROM "segment" WHERE {REFRESHED}',
        multi=True,
        includeAll=True,
        sort=3,
        current={"text": "All", "value": "$__all"},
    )
    hours = ", ".join(f'"h{hour:02}_w" AS "{hour}h"' for hour in range(24))
    panels = [
        table(
            "Last refresh",
            (10, 6),
            f'SELECT "meters", "days", "notes" FROM "refresh" WHERE {REFRESHED}',
            {"Time": "When", "meters": "Meters", "days": "Days", "notes": "Notes"},
        ),
        table(
            "Segment of $meter",
            (7, 6),
            f'SELECT "segment", "name" FROM "segment" WHERE {METER} AND {REFRESHED}',
            {"segment": "Segment", "name": "Portrait"},
        ),
        table(
            "Offers for $meter",
            (7, 6),
            f'SELECT "programme"::tag, "rank" FROM "offer_member" WHERE {METER} AND {REFRESHED}',
            {"programme": "Programme", "rank": "Its group's rank"},
            sort="rank",
        ),
        table(
            "Segments",
            (24, 10),
            f'SELECT {_PORTRAIT_FIELDS}, "area" FROM "segment_profile" WHERE {REFRESHED} GROUP BY "segment"',
            {"segment": "Segment", **_PORTRAIT, "area": "Mostly in"},
            sort="-meters",
        ),
        panel(
            "bargauge",
            "Segment $segment: mean power by hour",
            (24, 7),
            f'SELECT {hours} FROM "segment_profile" '
            f'WHERE "segment" =~ /^${{segment:regex}}$/ AND {REFRESHED}',
            options={"orientation": "vertical", "showUnfilled": False},
            more={"repeat": "segment", "repeatDirection": "h", "maxPerRow": 2},
            min=0,
            **WATTS,
        ),
        table(
            "Offers",
            (24, 12),
            f'SELECT "title", "rank", {_PORTRAIT_FIELDS} FROM "offer" '
            f'WHERE "adopters" = false AND {REFRESHED}',
            {"title": "Programme", "rank": "Rank", **_PORTRAIT},
            sort="rank",
            about="Groups of homes without the programme, ranked by how closely they resemble its adopters.",
        ),
    ]
    return dashboard("Fleet", [REFRESH, segments, METERS], panels, span="24h", refresh="1h")
