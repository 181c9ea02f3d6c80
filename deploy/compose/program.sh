#!/bin/sh
# Prints the Compose command of this machine. Debian 12 has only the older one.
if ! docker compose version >/dev/null 2>&1 && command -v docker-compose >/dev/null; then
    echo docker-compose
else
    echo docker compose
fi
