#!/usr/bin/env bash
# Installs whatever tests/deployments needs and is missing: PgBouncer, OpenSSL and libfaketime from Debian,
# and PostgreSQL 18 and Valkey from conda-forge, into .servers in the checkout, or in the folder that is given.
set -euo pipefail
root=$(CDPATH="" cd "$(dirname "$0")/.." && pwd)
source "$root/scripts/environment.sh"

missing=()
PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null || missing+=(pgbouncer)
command -v openssl >/dev/null || missing+=(openssl)
command -v faketime >/dev/null || missing+=(faketime)
if [ ${#missing[@]} != 0 ]; then
    command -v apt-get >/dev/null ||
        fail "Missing: ${missing[*]}. There is no apt-get here, so install them with this system's package manager."
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || fail "Missing programs. As root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    say "Installing ${missing[*]} with apt-get ..."
    "${apt[@]}" update
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
fi

servers=${1:-$root}/.servers
if [ ! -x "$servers/bin/postgres" ] || [ ! -x "$servers/bin/valkey-server" ]; then
    command -v micromamba >/dev/null ||
        fail "PostgreSQL 18 and Valkey come from conda-forge, and micromamba is not on PATH. Install micromamba" \
            "and run scripts/deployments.sh again, or make the folder with conda:" \
            "conda create -p $servers -c conda-forge postgresql=18 valkey-server"
    say "Installing PostgreSQL 18 and Valkey into $servers ..."
    rm -rf "$servers"
    micromamba create --quiet --yes --prefix "$servers" --override-channels -c conda-forge postgresql=18 valkey-server
fi
