from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattlens.errors import WattlensError
from wattlens.settings import Settings, load_settings, load_toml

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
        ("[mqtt]\nprot = 1", "mqtt.prot: unknown key; did you mean port?"),
        ("[MQTT]\nport = 1", "MQTT: unknown key; did you mean mqtt?"),
        ('[mqtt]\npassword-file = "x"', "did you mean password_file?"),
        ('[mqtt]\ntimezone = "UTC"', "mqtt.timezone: unknown key; it belongs at the top of the file"),
        ("port = 1883", "port: unknown key; it belongs in the mqtt table"),
        ("[[mqtt]]", "mqtt: should be a table, under a [header] in single brackets"),
        ("[storage]\nmax_mb = true", "storage: max_mb should be a number"),
        ('[storage]\nmax_mb = "4 GB"', "storage.max_mb: should be a number"),
        ("[[meters]]\nid = 1234", "meters[1].id: should be text, in quotes"),
        ('[[meters]]\nid = "a"\nhas = "solar"', "meters[1].has: should be a list"),
        ('state_dir = "~nobody-at-all/x"', "state_dir: the path starts with ~"),
        ('timezone = "new york"', 'timezone: should be a zone name such as "America/New_York"'),
        ("".join(f"key{n} = 1\n" for n in range(20)), "and 12 more"),
        ("timezone = \u201cUTC\u201d", "use straight quotes"),
        ("\n\ntimezone = Europe/London\n", "(at line 3, column 12); text needs quotes"),
        ("[mqtt]\npassword = hunter2", "text needs quotes"),
        ("[mqtt]\nhost = 192.168.1.2", "text needs quotes"),
        ("[mqtt]\ntls = True", "in lower case"),
        ("[mqtt]\nhost =\n", "give a value"),
        ("[mqtt]\n[mqtt]", "can stand only once"),
        ("mqtt:\n  port: 1883", "write key = value"),
        ("```toml\n", "take out the ``` lines"),
        (INFLUX + 'database = ""', "influxdb.database: is empty"),
        (INFLUX + 'database = "a/b"', "influxdb.database: has a character or a form that is not allowed"),
        ("; mine", "a comment starts with #"),
        ("[tariff]\nprice_per_kwh = 0,27", "with a decimal point"),
        ('state_dir = "C:\\Users\\me"', "in single quotes"),
        ('timezone\u00a0= "UTC"', "an invisible character"),
        ("{\\rtf1\\ansi", "save it as plain text"),
        ("a = " + "9" * 5000, "is not valid TOML"),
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
        ('[meters]\nformat = "json"', "double brackets: [[meters]]"),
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
    with pytest.raises(WattlensError, match=r"\(from WATTLENS_MQTT__PASWORD\): unknown key; did you"):
        load("")


@pytest.mark.parametrize(
    ("typed", "meant"), [("INFLUXDB_TOKEN", "INFLUXDB__TOKEN"), ("INFLUX__URL", "INFLUXDB__URL")]
)
def test_a_misspelt_variable_is_not_passed_over(load, monkeypatch, typed, meant):
    monkeypatch.setenv("WATTLENS_CONFIG", "a script's own")
    assert load("") == load("# nothing")
    monkeypatch.setenv(f"WATTLENS_{typed}", "hunter2")
    with pytest.raises(WattlensError, match=f"_{typed} is not a setting; did you mean WATTLENS_{meant}.$"):
        load("")


@pytest.mark.parametrize("content", [b"", b"user\nhunter2\n", "hunter2".encode("utf-16")])
def test_a_secret_file_that_holds_no_secret_is_refused(load, tmp_path, content):
    (tmp_path / "token").write_bytes(content)
    with pytest.raises(WattlensError, match=r"influxdb: token_file (should hold|is not UTF-8)"):
        load(INFLUX + 'token_file = "token"')


def test_another_file_lies_over_its_defaults_and_ignores_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("WATTLENS_MQTT__HOST", "from-the-environment")
    (tmp_path / "other.toml").write_text("[mqtt]\nport = 2")
    loaded = load_toml(tmp_path / "other.toml", Settings, {"mqtt": {"host": "default", "port": 1}})
    assert loaded.mqtt.address == ("default", 2)


@given(st.data())
def test_a_mangled_file_loads_or_gets_a_message(tmp_path_factory, data):
    start = data.draw(st.integers(0, len(COMPLETE)))
    text = (
        COMPLETE[:start] + data.draw(st.text(max_size=3)) + COMPLETE[start + data.draw(st.integers(0, 9)) :]
    )
    path = tmp_path_factory.getbasetemp() / "mangled.toml"
    path.write_text(text, "utf-8")
    try:
        outcome = load_settings(path)
    except WattlensError as error:
        outcome = str(error)
    assert isinstance(outcome, Settings) or str(path) in outcome


def test_a_file_that_cannot_be_read_says_why(load, tmp_path):
    with pytest.raises(WattlensError, match="No such file"):
        load_settings(tmp_path / "absent.toml")
    with pytest.raises(WattlensError, match="save it as UTF-8"):
        load(COMPLETE, "utf-16")
