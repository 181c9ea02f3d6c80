from zoneinfo import ZoneInfo

import pytest

from wattlens.errors import WattlensError
from wattlens.settings import load_settings

COMPLETE = """
state_dir = "/var/lib/wattlens"
timezone = "Europe/London"

[mqtt]
port = 1884

[influxdb]
url = "http://127.0.0.1:8086/"

[[meters]]
topic = "meters/{meter}/reading"
format = "json"
"""
INFLUX = '[influxdb]\nurl = "http://127.0.0.1:8086"\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "w.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "w.toml")

    return write_and_load


def test_a_complete_file(load):
    settings = load(COMPLETE)
    assert settings.timezone == ZoneInfo("Europe/London")
    assert (settings.mqtt.port, settings.meters[0].topic) == (1884, "meters/{meter}/reading")
    assert (settings.influxdb.url, settings.influxdb.database) == ("http://127.0.0.1:8086", "wattlens")


def test_a_file_saved_on_windows_gives_the_same(load):
    assert load(COMPLETE.replace("\n", "\r\n"), "utf-8-sig") == load(COMPLETE)


def test_relative_paths_start_beside_the_file(load, tmp_path):
    assert load("").state_dir == tmp_path / "wattlens-state"
    assert load('state_dir = "kept"').state_dir == tmp_path / "kept"


def test_the_environment_overrides_single_keys(load, monkeypatch):
    monkeypatch.setenv("WATTLENS_MQTT__HOST", "broker")
    monkeypatch.setenv("WATTLENS_INFLUXDB__TOKEN", "12345")
    monkeypatch.setenv("WATTLENS_TIMEZONE", "Asia/Tokyo")
    monkeypatch.setenv("WATTLENS_STORAGE__MAX_MB", "")
    settings = load(COMPLETE)
    assert (settings.mqtt.address, settings.timezone.key) == (("broker", 1884), "Asia/Tokyo")
    assert settings.influxdb.token.get_secret_value() == "12345"
    assert "12345" not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize("secret", ["null", "true", '{"a": 1}', "[1]", "a b#c"])
def test_a_secret_in_the_environment_is_taken_as_it_is(load, monkeypatch, secret):
    monkeypatch.setenv("WATTLENS_INFLUXDB__PASSWORD", secret)
    assert load(INFLUX).influxdb.password.get_secret_value() == secret


def test_secrets_come_from_files_and_the_environment_wins(load, tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(b"from a file\r\n")
    assert load(INFLUX + 'token_file = "token"').influxdb.token.get_secret_value() == "from a file"
    monkeypatch.setenv("WATTLENS_INFLUXDB__TOKEN_FILE", str(tmp_path / "token"))
    assert load(INFLUX + 'token = "inline"').influxdb.token.get_secret_value() == "from a file"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mqtt]\nprot = 1", "mqtt.prot: unknown key"),
        ("[mqtt]\nport = 99999", "mqtt.port: should be less than or equal to 65535"),
        ('timezone = "London"', 'timezone: should be a zone name such as "Europe/London"'),
        ('timezone = "Europe"', "timezone: should be a zone name"),
        ('timezone = "/etc/localtime"', "timezone: should be a zone name"),
        ("[influxdb]", "influxdb.url: is needed"),
        ('[influxdb]\nurl = "localhost:8086"', "influxdb.url: should look like"),
        ('[influxdb]\nurl = "http://me:hunter2@host"', "influxdb.url: give the address alone"),
        ('[influxdb]\nurl = "http://me:hunter2"', "influxdb.url: should look like"),
        (INFLUX + 'tokn = "hunter2"', "influxdb.tokn: unknown key"),
        (INFLUX + 'token_file = "hunter2"', "influxdb: cannot read token_file: No such file"),
        (INFLUX + 'token = "hunter2"\ntoken_file = "t"', "set token or token_file, not both"),
        (INFLUX + 'token = "hunter2', "is not valid TOML"),
        (INFLUX + "power_step_s = 45", "influxdb.power_step_s: should be one of 6, 12, 18, 30"),
        (INFLUX + 'ca_file = "ca.crt"', "need a url that starts with https"),
        ('[meters]\nformat = "json"', "[[name]]"),
        ('[[meters]]\nformat = "json"\n[[meters]]\nformat = "jsn"', "meters[2].format: should be 'json'"),
        ("a = " + "[" * 5000, "is not valid TOML"),
    ],
)
def test_an_error_names_the_key_and_no_secret(load, text, message):
    with pytest.raises(WattlensError) as raised:
        load(text)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_an_error_names_the_variable_that_caused_it(load, monkeypatch):
    monkeypatch.setenv("WATTLENS_MQTT__PASWORD", "hunter2")
    with pytest.raises(WattlensError, match=r"\(from WATTLENS_MQTT__PASWORD\): unknown key$"):
        load("")


def test_a_file_that_cannot_be_read_says_why(load, tmp_path):
    with pytest.raises(WattlensError, match="No such file"):
        load_settings(tmp_path / "absent.toml")
    with pytest.raises(WattlensError, match="save it as UTF-8"):
        load(COMPLETE, "utf-16")
