#!/bin/bash
# InfluxDB's image runs this once, after it has made the `wattlens` bucket, which never expires.
set -euo pipefail

main=$DOCKER_INFLUXDB_INIT_BUCKET_ID
detail=$(influx bucket create --name wattlens_detail --retention "$DETAIL_RETENTION" --hide-headers | cut -f 1)
influx v1 dbrp create --db wattlens --rp autogen --default --bucket-id "$main"
influx v1 dbrp create --db wattlens_detail --rp autogen --default --bucket-id "$detail"

# Neither the agent nor Grafana gets the administrator's token, and Grafana can only read.
read_both=(--read-bucket "$main" --read-bucket "$detail")
influx v1 auth create --username wattlens --password "$(</run/secrets/influxdb_agent_password)" \
    "${read_both[@]}" --write-bucket "$main" --write-bucket "$detail"
influx v1 auth create --username grafana --password "$(</run/secrets/influxdb_grafana_password)" "${read_both[@]}"
