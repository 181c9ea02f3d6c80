import os
import site
import stat

from edge_agent.broker import connect
from tests.deploy.shipped import DEPLOY, broker_with, run
from wattlens.settings import load_settings


def test_the_shell_scripts_pass_shellcheck():
    scripts = list(DEPLOY.rglob("*.sh"))
    assert scripts
    assert all(os.access(script, os.X_OK) for script in scripts)
    run("shellcheck", *scripts)


def test_a_broker_that_is_set_up_already_is_left_alone(tmp_path):
    (tmp_path / "etc/mosquitto/conf.d").mkdir(parents=True)
    (tmp_path / "etc/mosquitto/conf.d/mine.conf").write_text("listener 1883\n")
    done = run(DEPLOY / "install.sh", "--prefix", tmp_path, "--broker", check=False)
    assert "set up already" in done.stderr
    assert not (tmp_path / "opt").exists()


def test_install_then_upgrade_then_a_failed_upgrade(tmp_path):
    # Offline and quick: pip builds and installs wattlens alone, and borrows the libraries that are here.
    offline = dict.fromkeys(("PIP_NO_INDEX", "PIP_NO_DEPS", "PIP_IGNORE_INSTALLED"), "1")
    offline |= {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_COMPILE": "0", "PYTHONPATH": site.getsitepackages()[0]}

    def install(*options, check=True):
        return run(
            DEPLOY / "install.sh", "--prefix", tmp_path, *options, env=os.environ | offline, check=check
        )

    config, current = tmp_path / "etc/wattlens/wattlens.toml", tmp_path / "opt/wattlens/current"
    assert "wattlens is installed" in install("--broker").stdout
    settings, first_release = load_settings(config), current.resolve()
    assert settings.state_dir == tmp_path / "var/lib/wattlens"
    for path in (config, config.with_name("mqtt_password"), settings.state_dir):
        assert not path.stat().st_mode & stat.S_IRWXO

    (settings.state_dir / "data").write_text("kept")
    config.write_text(config.read_text() + 'timezone = "Asia/Tokyo"\n')
    install()
    assert list(first_release.parent.iterdir()) == [current.resolve()] != [first_release]
    assert (settings.state_dir / "data").read_text() == "kept"
    assert load_settings(config).meters[0].timezone == "Asia/Tokyo"
    with broker_with((tmp_path / "etc/mosquitto/conf.d/wattlens.conf").read_text(), tmp_path) as broker:
        login = load_settings(config).mqtt.model_copy(update={"port": broker.port})
        with connect(login) as client:
            assert client.is_connected()

    config.write_text("unknown = 1")
    second_release = current.resolve()
    assert "unknown: unknown key" in install(check=False).stderr
    assert list(first_release.parent.iterdir()) == [current.resolve()] == [second_release]

    units = sorted((tmp_path / "etc/systemd/system").iterdir())
    assert [unit.name for unit in units] == [
        "wattlens-refresh.service",
        "wattlens-refresh.timer",
        "wattlens.service",
    ]
    assert "wattlens" not in run("systemd-analyze", "verify", *units).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", units[0], units[2])
