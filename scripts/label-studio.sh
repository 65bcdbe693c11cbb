#!/usr/bin/env bash
# A throw-away Label Studio on this machine, for the tests and for trying the connector.
#
#   scripts/label-studio.sh install                  into $LABEL_STUDIO_HOME, by default .label-studio
#   scripts/label-studio.sh start [PORT [FOLDER]]    in the foreground, with its data in FOLDER
set -euo pipefail

version=1.23.2
home=${LABEL_STUDIO_HOME:-$(cd "$(dirname "$0")/.." && pwd)/.label-studio}
program=$home/venv/bin/label-studio
export COLLECT_ANALYTICS=false SENTRY_DSN= FRONTEND_SENTRY_DSN= LATEST_VERSION_CHECK=false
export FEATURE_FLAGS_OFFLINE=true
# Each start would compile thousands of files again.
unset PYTHONDONTWRITEBYTECODE

install() {
  [ -e "$home/$version.sqlite3" ] && return
  # Its own environment, since it pins many libraries. Only the files that it imports get compiled.
  python3 -m venv "$home/venv"
  "$home/venv/bin/pip" install --quiet --no-compile "label-studio==$version"
  # Its migrations take most of a first start, so they run once, here.
  LABEL_STUDIO_BASE_DATA_DIR=$home/empty "$program" version </dev/null >/dev/null
  mv "$home/empty/label_studio.sqlite3" "$home/$version.sqlite3"
}

secret() {
  python3 -c 'import secrets; print(secrets.token_hex(20))'
}

start() {
  local port=${1:-8080} data=${2:-$home/data}
  mkdir -p "$data"
  [ -e "$data/label_studio.sqlite3" ] || cp "$home/$version.sqlite3" "$data/label_studio.sqlite3"
  [ -e "$data/token" ] || (umask 077 && secret >"$data/token" && secret >"$data/password")
  echo "Log in at http://127.0.0.1:$port as admin@example.com. The password and the token are in $data."
  export LABEL_STUDIO_BASE_DATA_DIR=$data
  LABEL_STUDIO_PASSWORD=$(cat "$data/password") LABEL_STUDIO_USER_TOKEN=$(cat "$data/token") \
    exec "$program" start --no-browser --internal-host 127.0.0.1 --port "$port" \
    --username admin@example.com --enable-legacy-api-token </dev/null
}

case ${1:-} in
  install) install ;;
  start)
    install
    start "${@:2}"
    ;;
  *) echo "Usage: $0 install | start [PORT [FOLDER]]" >&2 && exit 2 ;;
esac
