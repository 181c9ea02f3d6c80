BIN := .venv/bin
# The release that the tests were last run with. `make test TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0
# Program:Debian package, for what the tests start or call.
PROGRAMS := mosquitto:mosquitto mosquitto_pub:mosquitto-clients influxd:influxdb chromium:chromium \
	docker-compose:docker-compose shellcheck:shellcheck systemd-analyze:systemd openssl:openssl curl:curl git:git

export PATH := $(CURDIR)/$(BIN):$(PATH):/usr/sbin

.PHONY: demo test lint benchmarks programs

demo: .venv/demo.installed
	$(BIN)/wattlens demo

test: lint programs
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/dev.installed programs
	$(BIN)/python -m benchmarks

programs:
	@missing=$$(for each in $(PROGRAMS); do command -v $${each%:*} >/dev/null || echo $${each#*:}; done); \
	if [ -n "$$missing" ]; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing; \
	fi

$(BIN)/python:
	python3 -m venv .venv

.venv/demo.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[demo]'
	@touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[dev]'
	@touch $@
