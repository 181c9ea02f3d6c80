#!/bin/sh
# Makes the Compose stack's passwords and settings. What exists already is kept.
set -eu
cd "$(dirname "$0")"

# The containers run as different users, so it is the folder, not each file, that is private.
umask 022
install -d -m 700 secrets
for name in mqtt_password influxdb_admin_password influxdb_admin_token influxdb_agent_password \
    influxdb_grafana_password grafana_admin_password; do
    [ -s "secrets/$name" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"secrets/$name"
done
install -d -m 755 settings
[ -e settings/wattlens.toml ] || sed "s|\"UTC\"|\"$(./zone.sh)\"|" compose/wattlens.toml >settings/wattlens.toml
[ -e .env ] || cat >.env <<END
# The volumes, and so the data, belong to this name.
COMPOSE_PROJECT_NAME=wattlens
GATEWAY=gateway
MQTT_PORT=1883
GRAFANA_PORT=3000
AGENT_MEMORY=1536m
# Read only when InfluxDB first starts.
DETAIL_RETENTION=5w
END
chmod -R a+rX compose grafana mosquitto

compose=$(./compose/program.sh)
cat <<END
Settings:     $PWD/settings/wattlens.toml, and ports in $PWD/.env
Start:        $compose up --detach --build
Add a meter:  ./add-meter.sh NAME
Grafana:      port 3000, user admin, password in $PWD/secrets/grafana_admin_password
END
