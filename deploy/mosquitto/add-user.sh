#!/bin/sh
# Usage: add-user.sh PASSWORD_FILE NAME [FILE_WITH_PASSWORD]
# Adds a user to the broker, or renews its password. Without the last argument, makes and prints one.
set -eu

users=${1:?give the password file} name=${2:?give the user name}
case $name in
    -* | *[!A-Za-z0-9_.@-]*) echo "error: a user name is letters, digits and _ . @ -" >&2; exit 1 ;;
    wattlens) [ $# -eq 3 ] || { echo "error: wattlens is the agent's own user" >&2; exit 1; } ;;
esac
if [ $# -eq 3 ]; then
    password=$(cat "$3")
else
    password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
fi

umask 077
touch "$users"
# On standard input, because other users can see a command's arguments.
printf '%s\n%s\n' "$password" "$password" | mosquitto_passwd "$users" "$name" >/dev/null
if [ "$(id -u)" -eq 0 ] && id mosquitto >/dev/null 2>&1; then chown mosquitto:mosquitto "$users"; fi
[ $# -eq 3 ] || printf 'MQTT user:     %s\nMQTT password: %s\n' "$name" "$password"
