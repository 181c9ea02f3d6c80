"""Docker itself is not run."""

import json
import re
import shutil
import stat
import sys

import pytest
import yaml

from tests.deploy.shipped import DEPLOY, run
from tests.stores.stub import stub_server
from wattlens.settings import load_settings

STACK = yaml.safe_load((DEPLOY / "compose.yaml").read_text())


@pytest.fixture
def deploy(tmp_path):
    folder = shutil.copytree(
        DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "secrets", "settings")
    )
    run(folder / "setup.sh")
    return folder


def test_setup_makes_each_secret_once_and_keeps_them_private(deploy):
    def secrets():
        return [(deploy / secret["file"]).read_text() for secret in STACK["secrets"].values()]

    first = secrets()
    assert len(set(first)) == len(first)
    assert all(re.fullmatch("[0-9a-f]{48}", secret) for secret in first)
    assert stat.S_IMODE((deploy / "secrets").stat().st_mode) == 0o700
    printed = run(deploy / "setup.sh").stdout
    assert secrets() == first
    assert not any(secret in printed for secret in first)


def test_services_are_pinned_checked_and_given_what_they_name(deploy):
    for name, service in STACK["services"].items():
        assert "build" in service or re.search(r":\d+\.\d+\.\d+$", service["image"]), name
        assert "healthcheck" in service, name
        assert set(re.findall(r"/run/secrets/(\w+)", json.dumps(service))) <= set(service["secrets"]), name
        for volume in service["volumes"]:
            source = volume.partition(":")[0]
            assert source in STACK["volumes"] or (deploy / source).exists(), name


def test_the_agent_accepts_the_stacks_settings(deploy, monkeypatch):
    for name, value in STACK["services"]["agent"]["environment"].items():
        value = re.sub(r"\$\{\w+:-(.*)\}", r"\1", value)
        monkeypatch.setenv(name, value.replace("/run/secrets", str(deploy / "secrets")))
    settings = load_settings(deploy / "settings/wattlens.toml")
    assert settings.mqtt.password.get_secret_value() == (deploy / "secrets/mqtt_password").read_text()
    sources = yaml.safe_load((deploy / "grafana/provisioning/datasources/wattlens.yaml").read_text())
    assert [(source["url"], source["jsonData"]["dbName"]) for source in sources["datasources"]] == [
        (settings.influxdb.url, settings.influxdb.database_of(name)) for name in ("energy", "power")
    ]


def test_compose_accepts_the_file(deploy):
    compose = run(deploy / "compose/program.sh").stdout.split()
    if run(*compose, "version", check=False).returncode:
        pytest.skip("needs Docker Compose")
    (deploy / ".env").write_text((deploy / ".env").read_text().replace("=3000", "=3456"))
    done = run(*compose, "config", cwd=deploy)
    assert not done.stderr
    services = yaml.safe_load(done.stdout)["services"]
    assert "3456" in str(services["grafana"]["ports"])
    published = {name for name, service in services.items() if "ports" in service}
    assert published == {"mosquitto", "grafana"}


def test_the_operators_folder_is_closed_to_viewers_once_it_exists(deploy):
    with stub_server() as grafana:
        command = [sys.executable, deploy / "compose/grafana_access.py", grafana.url]
        command.append(deploy / "secrets/grafana_admin_password")
        grafana.answer = lambda _: 404 if len(grafana.requests) == 1 else 200
        run(*command)
        assert grafana.requests[1].path == "/api/folders/wattlens-operators/permissions"
        assert json.loads(grafana.requests[1].lines[0]) == {"items": [{"role": "Editor", "permission": 1}]}
        grafana.answer = lambda _: 401
        assert "Grafana answered 401" in run(*command, check=False).stderr
