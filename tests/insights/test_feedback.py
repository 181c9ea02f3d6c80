import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattlens.feedback import ACTIONS, FeedbackError, FeedbackTopic, parse_feedback

NOW_MS = 1_773_144_000_123


def parse(retained=False, **message):
    return parse_feedback("home", json.dumps(message).encode(), retained, NOW_MS)


def test_the_topic_names_the_meter():
    topic = FeedbackTopic("a.b/{meter}/said")
    assert topic.subscription == "a.b/+/said"
    assert [topic.meter(text) for text in ("a.b/x/said", "aXb/x/said", "a.b/x/y/said")] == ["x", None, None]


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        ({}, {"action": "adopted"}),
        ({"action": "Dismiss"}, {"action": "dismissed"}),
        ({"rating": 4}, {"action": "rated", "rating": 4}),
        ({"action": "adopted", "rating": 2.5}, {"action": "adopted", "rating": 2.5}),
    ],
)
def test_a_message_becomes_a_point(message, fields):
    point = parse(item="solar", **message)
    assert (point.measurement, point.tags, point.fields) == (
        "feedback",
        {"meter": "home", "item": "solar"},
        fields,
    )
    assert abs(point.time_ms - NOW_MS) < 10


def test_actions_at_one_instant_do_not_overwrite_each_other():
    assert len({parse(item="solar", action=action, rating=3).time_ms for action in ACTIONS}) == len(ACTIONS)


def test_a_dated_message_gives_the_same_point_however_often_it_comes():
    payload = b'{"item": "solar", "timestamp": "2026-03-10T12:00:00+01:00"}'
    assert parse_feedback("home", payload, False, NOW_MS) == parse_feedback("home", payload, True, NOW_MS * 2)


@pytest.mark.parametrize(
    ("message", "why"),
    [
        ({"item": "=cmd()"}, "item"),
        ({"item": "solar\n"}, "item"),
        ({"item": "x" * 600}, "longer than 512 bytes"),
        ({"item": "solar", "action": "bought"}, "none of viewed"),
        ({"item": "solar", "acton": "dismissed"}, "unknown field"),
        ({"item": "solar", "action": "rated"}, "has no rating"),
        ({"item": "solar", "rating": 6}, "rating"),
        ({"item": "solar", "timestamp": "2099-01-01T00:00:00Z"}, "an hour ahead"),
        ({"item": "solar", "timestamp": "2026-01-01T00:00:00"}, "timezone"),
        ({"item": "solar", "retained": True}, "needs a timestamp"),
    ],
)
def test_a_bad_message_says_why(message, why):
    with pytest.raises(FeedbackError, match=why):
        parse(**message)


@given(st.binary(max_size=40), st.sampled_from([b"", b'{"item":"', b'{"item":"a","timestamp":"', b"[" * 400]))
def test_junk_raises_nothing_else(junk, start):
    with suppress(FeedbackError):
        assert parse_feedback("home", start + junk + b'"}', False, NOW_MS).tags["item"].isascii()
