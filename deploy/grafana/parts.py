"""The pieces of Grafana's dashboard JSON, as far as wattlens uses them.

Grafana's published schema admits only objects as an override's values, so a table's units are in its
headings, and series are named by transformations.
"""

from collections.abc import Sequence
from typing import Any

from wattlens.colours import APPLIANCE_COLOURS

Json = dict[str, Any]

# Each variable names its format: Grafana's own guess leaves an id that starts with a digit unescaped.
METER = '"meter" =~ /^${meter:regex}$/'
BY_DAY = "GROUP BY time(1d) fill(none) tz('${timezone:raw}')"
# Only the last complete refresh. The 0 keeps the query valid before there is one.
REFRESHED = "time = 0${refresh:raw}ms"

KWH: Json = {"unit": "kwatth", "decimals": 1}
WATTS: Json = {"unit": "watt", "decimals": 0}
SHARE: Json = {"unit": "percentunit", "decimals": 0}
AREAS = {"stacking": {"mode": "normal"}, "fillOpacity": 85, "lineWidth": 0, "showPoints": "never"}
BARS = AREAS | {"drawStyle": "bars", "barAlignment": 1}

_NEWEST = {"reduceOptions": {"calcs": ["lastNotNull"]}}
_OPTIONS: dict[str, Json] = {
    "stat": {**_NEWEST, "graphMode": "none", "colorMode": "value"},
    "bargauge": {**_NEWEST, "displayMode": "basic", "orientation": "horizontal"},
    "timeseries": {"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi"}},
    "table": {"cellHeight": "sm"},
}


def panel(
    kind: str,
    title: str,
    size: tuple[int, int],
    *queries: str,
    about: str = "",
    alias: str = "$col",
    overrides: Sequence[Json] = (),
    steps: Sequence[Json] = (),
    options: Json | None = None,
    more: Json | None = None,
    **defaults: Any,
) -> Json:
    """`steps` are transformations, `defaults` apply to every field, and `more` to the panel itself."""
    shape = {"resultFormat": "table"} if kind == "table" else {"resultFormat": "time_series", "alias": alias}
    if kind != "timeseries":  # Grafana's own default turns red above 80
        defaults["color"] = _fixed("blue" if kind == "bargauge" else "text")
    return {
        "type": kind,
        "title": title,
        "description": about,
        "gridPos": {"w": size[0], "h": size[1]},
        "datasource": _source_of(queries[0]),
        "targets": [
            {"refId": "ABC"[n], "rawQuery": True, "query": query, **shape} for n, query in enumerate(queries)
        ],
        "transformations": list(steps),
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
        "options": _OPTIONS[kind] | (options or {}),
        **(more or {}),
    }


def by_appliance(kind: str, title: str, size: tuple[int, int], *queries: str, **keys: Any) -> Json:
    """For queries such as `mean(/_w$/)`, which also find the appliances that a user has defined."""
    steps = [
        {"id": "filterFieldsByName", "options": {"exclude": {"pattern": "/_(mains|export)_/"}}},
        {"id": "renameByRegex", "options": {"regex": "/^[a-z]+_(.+)_(w|kwh)$/", "renamePattern": "$1"}},
        {"id": "renameByRegex", "options": {"regex": "/_/g", "renamePattern": " "}},
    ]
    overrides = [
        _override(name.replace("_", " "), "color", _fixed(colour))
        for name, colour in APPLIANCE_COLOURS.items()
    ]
    return panel(kind, title, size, *queries, steps=steps, overrides=overrides, **keys)


def table(
    title: str,
    size: tuple[int, int],
    query: str,
    headings: dict[str, str],
    *,
    sort: str = "",
    coloured: str = "",
    **keys: Any,
) -> Json:
    """Shows the columns that have headings, in their order. A `sort` that starts with - descends."""
    order = {name: index for index, name in enumerate(headings)}
    layout = {"indexByName": order, "renameByName": headings, "includeByName": dict.fromkeys(headings, True)}
    steps: list[Json] = [{"id": "organize", "options": layout}]
    if sort:
        rule = {"field": sort.removeprefix("-"), "desc": sort.startswith("-")}
        steps.insert(0, {"id": "sortBy", "options": {"sort": [rule]}})
    if coloured:
        keys["overrides"] = [_override(headings[coloured], "custom.cellOptions", {"type": "color-text"})]
    return panel("table", title, size, query, steps=steps, custom={"wrapText": True, "minWidth": 70}, **keys)


def shown_as(**words: tuple[str, str]) -> list[Json]:
    """Each value's text and colour."""
    results = {value: {"text": text, "color": colour} for value, (text, colour) in words.items()}
    return [{"type": "value", "options": results}]


def link(title: str, **keys: Any) -> Json:
    switches = dict.fromkeys(("asDropdown", "targetBlank", "includeVars", "keepTime"), False)
    return {"title": title, "type": "link", "icon": "", "tooltip": "", "tags": [], **switches, **keys}


def variable(name: str, query: str, *, hidden: bool = False, **keys: Any) -> Json:
    """One whose values come from a query, asked again whenever the time range moves."""
    return {
        "type": "query",
        "name": name,
        "label": name.capitalize(),
        "datasource": _source_of(query),
        "query": query,
        "refresh": 2,
        "sort": 1,
        "hide": 2 if hidden else 0,
        "skipUrlSync": hidden,  # or a bookmark would pin an old refresh
        **keys,
    }


def dashboard(title: str, variables: list[Json], panels: list[Json], *, span: str, refresh: str) -> Json:
    """Lays the panels out from left to right, in rows 24 units wide."""
    x = y = row_height = 0
    for number, each in enumerate(panels, 1):
        place = each["gridPos"]
        if x + place["w"] > 24:
            x, y, row_height = 0, y + row_height, 0
        each["id"], place["x"], place["y"] = number, x, y
        x, row_height = x + place["w"], max(row_height, place["h"])
    return {
        "uid": f"wattlens-{title.split()[0].lower()}",
        "title": title,
        "tags": ["wattlens"],
        "schemaVersion": 42,
        "editable": False,
        "graphTooltip": 1,
        "timezone": "browser",
        "time": {"from": f"now-{span}", "to": "now"},
        "refresh": refresh,
        "links": [link("wattlens", type="dashboards", tags=["wattlens"], includeVars=True)],
        "annotations": {"list": []},
        "templating": {"list": variables},
        "panels": panels,
    }


def _source_of(query: str) -> Json:
    return {"type": "influxdb", "uid": "wattlens-detail" if 'FROM "power' in query else "wattlens"}


def _override(name: str, key: str, value: Json) -> Json:
    matcher = {"id": "byNames", "options": {"mode": "include", "names": [name]}}
    return {"matcher": matcher, "properties": [{"id": key, "value": value}]}


def _fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


METERS = variable("meter", 'SHOW TAG VALUES WITH KEY = "meter"')
TIMEZONE = variable("timezone", 'SELECT last("timezone") FROM "agent"', hidden=True)
REFRESH = variable("refresh", 'SELECT last("id") FROM "refresh"', hidden=True)
