"""The reference cases, through `wattlens decode`."""

import json

import pytest

from edge_agent.message_log import decode_lines
from tests.cli import wattlens

MESSAGE_KEYS = ("topic", "payload", "retained", "received_at")
# Nothing in the payload says that this script reports kW.
NEEDS_SETTINGS = {"tasmota_sml-03"}


@pytest.fixture
def cases(shared):
    return list(map(json.loads, (shared / "reference/meter_payloads.jsonl").read_text().splitlines()))


def meets(line, expect):
    result = json.loads(line)
    if isinstance(expect, str):
        return list(result) == [{"ignore": "ignored", "reject": "rejected"}[expect]]
    return result == expect


def failures(cases, settings_of):
    failed = {}
    for case in cases:
        messages = [{key: (case | m)[key] for key in MESSAGE_KEYS} for m in [*case.get("before", []), case]]
        lines = [json.dumps(message).encode() for message in messages]
        *_, last = decode_lines(lines, {"format": case["device"], **settings_of(case)})
        if not meets(last, case["expect"]):
            failed[case["id"]] = last
    return failed


def test_every_case_passes_with_its_settings(cases):
    assert len(cases) > 80
    assert failures(cases, lambda case: case["settings"]) == {}


def test_the_format_and_zone_are_enough_where_the_payload_allows(cases):
    def zone_only(case):
        return {key: value for key, value in case["settings"].items() if key == "timezone"}

    assert set(failures(cases, zone_only)) == NEEDS_SETTINGS


def test_the_command_takes_a_whole_case_as_a_line(cases):
    case = next(case for case in cases if case["id"] == "tasmota-09")
    assert meets(wattlens("decode", "--format", "tasmota", input=json.dumps(case)).stdout, case["expect"])
