#!/bin/sh
# Usage: add-meter.sh NAME. Gives a meter a password for the Compose stack's broker, and prints it.
set -eu
cd "$(dirname "$0")"
compose=$(./compose/program.sh)
$compose exec -T mosquitto /mosquitto/config/add-user.sh /mosquitto/data/wattlens.passwd "${1:?give the id of the meter}"
$compose exec -T mosquitto sh -c 'kill -HUP 1'
echo "It may publish under: meters/$1/"
