# Run ./setup.sh once, then: docker compose up --detach --build

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-wattlens: &wattlens
  <<: *service
  pull_policy: build
  init: true
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  environment:
    WATTLENS_AGENT__GATEWAY: ${GATEWAY:-gateway}
    WATTLENS_MQTT__HOST: mosquitto
    WATTLENS_MQTT__USERNAME: wattlens
    WATTLENS_MQTT__PASSWORD_FILE: /run/secrets/mqtt_password
    WATTLENS_INFLUXDB__URL: http://influxdb:8086
    WATTLENS_INFLUXDB__DATABASE: wattlens
    WATTLENS_INFLUXDB__DETAIL_DATABASE: wattlens_detail
    WATTLENS_INFLUXDB__USERNAME: wattlens
    WATTLENS_INFLUXDB__PASSWORD_FILE: /run/secrets/influxdb_agent_password
    SQLITE_TMPDIR: /var/lib/wattlens
  secrets: [mqtt_password, influxdb_agent_password]
  volumes:
    - ./settings:/etc/wattlens:ro
    - state:/var/lib/wattlens

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0.22
    entrypoint: [sh, -ec]
    command:
      - >-
        /mosquitto/config/add-user.sh /mosquitto/data/wattlens.passwd wattlens /run/secrets/mqtt_password;
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    ports: ["${MQTT_PORT:-1883}:1883"]
    secrets: [mqtt_password]
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - mosquitto:/mosquitto/data
    stop_grace_period: 1m # to save a long queue
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "1883"]
      interval: 30s

  influxdb:
    <<: *service
    image: influxdb:2.7.12
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_ORG: wattlens
      DOCKER_INFLUXDB_INIT_BUCKET: wattlens
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD_FILE: /run/secrets/influxdb_admin_password
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN_FILE: /run/secrets/influxdb_admin_token
      DETAIL_RETENTION: ${DETAIL_RETENTION:-5w}
      INFLUXD_REPORTING_DISABLED: "true"
    secrets: [influxdb_admin_password, influxdb_admin_token, influxdb_agent_password, influxdb_grafana_password]
    volumes:
      - ./compose/influxdb-init.sh:/docker-entrypoint-initdb.d/wattlens.sh:ro
      - influxdb:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2
    healthcheck:
      test: [CMD, influx, ping, --host, "http://127.0.0.1:8086"]
      interval: 15s
      start_period: 5m

  grafana:
    <<: *service
    image: grafana/grafana:12.3.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_admin_password
      GF_AUTH_ANONYMOUS_ENABLED: "false"
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/wattlens/home.json
    ports: ["${GRAFANA_PORT:-3000}:3000"]
    secrets: [grafana_admin_password, influxdb_grafana_password]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      influxdb: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      start_period: 5m

  agent:
    <<: *wattlens
    build: {context: .., dockerfile: deploy/Dockerfile}
    mem_limit: ${AGENT_MEMORY:-1536m}
    stop_grace_period: 1m
    # Not "healthy": the agent waits for either by itself, and records while InfluxDB is away.
    depends_on: [mosquitto, influxdb]
    healthcheck:
      test: [CMD, python, /opt/wattlens/healthcheck.py, agent, /etc/wattlens/wattlens.toml]

  refresh:
    <<: *wattlens
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: "[insights,report]"}}
    command: [refresh, --config, /etc/wattlens/wattlens.toml, --every, 24h]
    depends_on:
      influxdb: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, /opt/wattlens/healthcheck.py, refresh, /etc/wattlens/wattlens.toml]
      interval: 10m

  # Runs once at each `up`, and ends.
  grafana-access:
    <<: *wattlens
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: "no"
    entrypoint: [python, /grafana_access.py]
    command: ["http://grafana:3000", /run/secrets/grafana_admin_password]
    environment: {}
    secrets: [grafana_admin_password]
    volumes: ["./compose/grafana_access.py:/grafana_access.py:ro"]
    depends_on:
      grafana: {condition: service_healthy}
    healthcheck: {disable: true}

volumes:
  state:
  mosquitto:
  influxdb:
  influxdb-config:
  grafana:

secrets:
  mqtt_password: {file: secrets/mqtt_password}
  influxdb_admin_password: {file: secrets/influxdb_admin_password}
  influxdb_admin_token: {file: secrets/influxdb_admin_token}
  influxdb_agent_password: {file: secrets/influxdb_agent_password}
  influxdb_grafana_password: {file: secrets/influxdb_grafana_password}
  grafana_admin_password: {file: secrets/grafana_admin_password}
