"""Limits and properties that hold for any payload."""

import json
import math
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.decoding import Reading, Rejected
from edge_agent.decoding.families import FAMILIES
from edge_agent.decoding.payload import MAX_NESTING, MAX_PAYLOAD_BYTES
from tests.meters.messages import NOW_MS, Feed
from tests.meters.test_families import CASES
from wattlens.results import EARLIEST_MS, MAX_AHEAD_MS
from wattlens.settings.meters import Format

TOPIC = "meters/a/reading"
LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(-(10**400), 10**400),
    st.integers(0, 2 * NOW_MS),
    st.text(max_size=8),
    st.datetimes().map(str),
    st.datetimes(timezones=st.timezones()).map(lambda time: time.isoformat()),
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


def test_every_format_is_a_family():
    assert set(get_args(Format)) == set(FAMILIES)


def test_the_size_limit_is_exact():
    feed, payload = Feed('format = "json"'), b'{"power_w": 1}'
    assert feed(TOPIC, payload.ljust(MAX_PAYLOAD_BYTES)).power_w == 1
    assert "over 16384 bytes" in feed(TOPIC, payload.ljust(MAX_PAYLOAD_BYTES + 1)).reason


def test_the_nesting_limit_is_exact_and_text_does_not_count():
    def nested(depth):
        return '{"power_w": 1, "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    feed = Feed('format = "json"')
    assert feed(TOPIC, nested(MAX_NESTING)).power_w == 1
    assert "nests" in feed(TOPIC, nested(MAX_NESTING + 1)).reason
    assert "nests" in feed(TOPIC, "[" * 16_000).reason
    assert feed(TOPIC, {"power_w": 1, "note": '"' + "[" * 99}).power_w == 1


@pytest.mark.parametrize(
    "payload", [b"", b"\xff\xfe", b"5", b"[]", b'{"power_w": 1', b'{"power_w": 1}}', b'"']
)
def test_junk_is_rejected(payload):
    assert Feed('format = "json"').values(TOPIC, payload) is Rejected


def spoil(document, draw):
    if isinstance(document, dict) and draw(st.integers(0, 9)):
        return {key: spoil(value, draw) for key, value in document.items()}
    return draw(VALUES) if draw(st.booleans()) else document


def assert_usable(event):
    if type(event) is Reading:
        values = [value for value in (event.power_w, event.energy_kwh) if value is not None]
        assert values
        assert all(type(value) is float and math.isfinite(value) for value in values)
        assert EARLIEST_MS <= event.time_ms <= NOW_MS + MAX_AHEAD_MS


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.data())
def test_a_spoilt_message_never_raises_or_gives_an_unusable_reading(case, data):
    name, messages, _ = case
    feed = Feed(f'format = "{name}"', zone="Europe/Berlin")
    for topic, payload in messages * 2:
        if isinstance(payload, dict):
            payload = payload | dict.fromkeys(["Time", "timestamp", "t"], NOW_MS)
        text = json.dumps(spoil(payload, data.draw)).encode()
        assert_usable(feed(topic, text))
        cut = data.draw(st.integers(0, len(text)))
        assert_usable(feed(topic, text[:cut] + data.draw(st.binary(max_size=3)) + text[cut + 1 :]))


@settings(max_examples=300)
@given(
    st.fixed_dictionaries(
        {"power_w": st.floats(-3e7, 3e7) | LEAVES},
        optional={"timestamp": LEAVES, "energy_import_kwh": LEAVES},
    ),
    st.booleans(),
)
def test_the_short_cut_for_json_agrees_with_the_decoder(message, retained):
    padded = json.dumps(message).ljust(600)  # too long for the short cut
    short, long = (Feed('format = "json"')(TOPIC, each, retained=retained) for each in (message, padded))
    assert short == long


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=3), st.sampled_from(["mW", "W", "kW"]))
def test_phases_add_up_in_any_unit(phases_w, unit):
    per_w = {"mW": 1000, "W": 1, "kW": 0.001}[unit]
    paths = [f"p.{n}" for n in range(len(phases_w))]
    feed = Feed(f'format = "custom"; topic = "x"; phases = {paths}; power_unit = "{unit}"')
    assert feed("x", {"p": [w * per_w for w in phases_w]}).power_w == pytest.approx(sum(phases_w), abs=1e-6)
