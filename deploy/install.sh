#!/bin/bash
# Installs or upgrades wattlens on 64-bit Raspberry Pi OS or Debian, 12 or later.
set -euo pipefail

usage() {
    cat <<'END'
Usage: sudo deploy/install.sh [--broker] [--agent-only] [--prefix DIR]

Run it again to upgrade: settings, passwords and data are kept.

  --broker       Also install Mosquitto, with passwords and wattlens' settings.
  --agent-only   Leave out the nightly refresh, the report and their libraries.
  --prefix DIR   Put everything under DIR, and touch no user, package or service. Needs no root.
END
}
fail() { echo "error: $*" >&2; exit 1; }

deploy=$(dirname "$(realpath "$0")")
prefix='' broker=false agent_only=false
while (($#)); do
    case $1 in
        --broker) broker=true ;;
        --agent-only) agent_only=true ;;
        --prefix) prefix=$(realpath -m "${2:?--prefix needs a folder}"); shift ;;
        -h | --help) usage; exit ;;
        *) usage >&2; exit 2 ;;
    esac
    shift
done
opt=$prefix/opt/wattlens etc=$prefix/etc/wattlens state=$prefix/var/lib/wattlens
units=$prefix/etc/systemd/system broker_etc=$prefix/etc/mosquitto
if [[ -e $broker_etc/conf.d/wattlens.conf ]]; then broker=true; fi
if $broker && grep -rqsE '^(listener|port) ' --include='*.conf' --exclude=wattlens.conf "$broker_etc" &&
    [[ ! -e $broker_etc/conf.d/wattlens.conf ]]; then
    fail "Mosquitto is set up already; leave out --broker, and see $deploy/mosquitto/mosquitto.conf"
fi
umask 022

on_system() { if [[ -z $prefix ]]; then "$@"; fi; }

# Copies standard input, with the standard paths moved under the prefix.
relocated() {
    local text folder
    text=$(cat)
    for folder in /opt/wattlens /etc/wattlens /var/lib/wattlens /etc/mosquitto; do
        text=${text//"$folder"/"$prefix$folder"}
    done
    printf '%s\n' "$text"
}

prepare_system() {
    ((EUID == 0)) || fail "run it with sudo, or try it out with --prefix DIR"
    case $(dpkg --print-architecture) in
        amd64 | arm64) ;;
        *) fail "ONNX Runtime needs a 64-bit system; on a Raspberry Pi, install the 64-bit OS" ;;
    esac
    local packages=()
    python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
    if $broker && ! command -v mosquitto_passwd >/dev/null; then packages+=(mosquitto); fi
    if ((${#packages[@]})); then
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends "${packages[@]}"
    fi
    id wattlens &>/dev/null || useradd --system --user-group --home-dir "$state" --shell /usr/sbin/nologin wattlens
}

# A new environment beside the running one, so that a failed upgrade changes nothing.
build_release() {
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "Python 3.11 or later is needed"
    local extras='[insights,report]'
    if $agent_only; then extras=''; fi
    mkdir -p "$opt/releases"
    release=$(mktemp -d "$opt/releases/$(date +%Y%m%d)-XXXX")
    trap 'rm -rf "$release"; echo "error: the installed wattlens, if any, is unchanged" >&2' EXIT
    chmod 755 "$release"
    echo "Installing into $release"
    python3 -m venv "$release"
    "$release/bin/pip" install --quiet --disable-pip-version-check --prefer-binary "$(dirname "$deploy")$extras"
    "$release/bin/wattlens" run --help >/dev/null
    "$release/bin/python" -P -c 'import sys; from wattlens.settings import load_settings
try: load_settings(sys.argv[1])
except Exception as error: sys.exit(f"error: {error}")' "$etc/wattlens.toml"
    trap - EXIT
}

write_settings() {
    install -d -m 750 "$etc"
    install -d -m 700 "$state"
    if [[ ! -e $etc/wattlens.toml ]]; then
        local edits=(-e "s|\"UTC\"|\"$("$deploy/zone.sh")\"|")
        if $broker; then edits+=(-E -e 's/^# (username|password_file)/\1/'); fi
        relocated <"$deploy/wattlens.toml" | sed "${edits[@]}" | install -m 640 /dev/stdin "$etc/wattlens.toml"
    elif $broker && ! grep -q '^password' "$etc/wattlens.toml"; then
        echo "Under [mqtt] in $etc/wattlens.toml, set: username = \"wattlens\" and password_file = \"mqtt_password\""
    fi
    if $broker && [[ ! -s $etc/mqtt_password ]]; then
        python3 -c 'import secrets; print(secrets.token_hex(24))' | install -m 640 /dev/stdin "$etc/mqtt_password"
    fi
    on_system chgrp -R wattlens "$etc"
    on_system chown wattlens:wattlens "$state"
}

set_up_broker() {
    mkdir -p "$broker_etc/conf.d"
    install -m 755 "$deploy/mosquitto/add-user.sh" "$opt/add-user.sh"
    [[ -e $broker_etc/conf.d/wattlens.conf ]] && return
    "$opt/add-user.sh" "$broker_etc/wattlens.passwd" wattlens "$etc/mqtt_password"
    install -m 640 "$deploy/mosquitto/wattlens.acl" "$broker_etc/wattlens.acl"
    on_system chown mosquitto:mosquitto "$broker_etc/wattlens.acl"
    # Debian's own mosquitto.conf says where the queue is saved, and saying it twice is an error.
    sed -E '/^persistence_location/d; s|/mosquitto/(data\|config)/|/etc/mosquitto/|' \
        "$deploy/mosquitto/mosquitto.conf" | relocated >"$broker_etc/conf.d/wattlens.conf"
    on_system systemctl restart mosquitto
}

make_current() {
    ln -sfn "$1" "$opt/next"
    mv -T "$opt/next" "$opt/current"
}

switch_to_release() {
    mkdir -p "$units" "$prefix/usr/local/bin"
    local services=(wattlens) enabled=(wattlens.service) name old previous
    if $agent_only; then
        if [[ -e $units/wattlens-refresh.timer ]]; then on_system systemctl disable --now wattlens-refresh.timer; fi
        rm -f "$units"/wattlens-refresh.{service,timer}
    else
        services+=(wattlens-refresh) enabled+=(wattlens-refresh.timer)
        install -m 644 "$deploy/systemd/wattlens-refresh.timer" "$units"
    fi
    for name in "${services[@]}"; do
        cat "$deploy/systemd/$name.service" "$deploy/systemd/hardening.conf" | relocated >"$units/$name.service"
    done
    previous=$(readlink "$opt/current" || true)
    make_current "$release"
    ln -sfn "$opt/current/bin/wattlens" "$prefix/usr/local/bin/wattlens"
    on_system systemctl daemon-reload
    on_system systemctl enable --quiet "${enabled[@]}"
    if ! on_system systemctl restart "${enabled[@]}"; then
        [[ -d $previous ]] || fail "it did not start; see: journalctl -u wattlens"
        make_current "$previous"
        systemctl restart wattlens.service || true
        rm -rf "$release"
        fail "the new release did not start, so the old one is back; see: journalctl -u wattlens"
    fi
    for old in "$opt"/releases/*; do
        [[ $old == "$release" ]] || rm -rf "$old"
    done
}

on_system prepare_system
write_settings
build_release
if $broker; then set_up_broker; fi
switch_to_release

echo "wattlens is installed. Its settings are in $etc/wattlens.toml"
if $broker; then
    echo "Give a meter a password: sudo $opt/add-user.sh $broker_etc/wattlens.passwd NAME && sudo systemctl reload mosquitto"
fi
echo "Test it: sudo -u wattlens wattlens check --config $etc/wattlens.toml"
