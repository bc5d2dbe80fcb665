# shellcheck shell=bash
# What the scripts share: the Python environment and the servers. Source it with $root set to the checkout.

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }

is_recent_python() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; }

# Prints $PYTHON if it is set, or else the first Python on PATH that is recent enough.
find_python() {
    local candidates=(python3 python3.15 python) python found
    [ -z "${PYTHON:-}" ] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        if is_recent_python "$python"; then
            echo "$python"
            return
        fi
    done
    found=$("${candidates[0]}" --version 2>&1) || found="not found"
    fail "Fairlane needs Python 3.15 or later, and ${candidates[0]} is $found." \
        "Install a newer one, or name it: PYTHON=/path/to/python3.15 $0"
}

# make_venv FOLDER: makes the environment if it is missing, and gives it pip, which uv leaves out.
make_venv() {
    local venv=$1 python
    if [ ! -e "$venv/pyvenv.cfg" ]; then
        python=$(find_python) || exit 1
        "$python" -m venv --without-pip "$venv"
    fi
    is_recent_python "$venv/bin/python" ||
        fail "$venv has no working Python 3.15 or later. Delete that folder and run this again."
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$venv/bin/python" -m ensurepip >/dev/null ||
        fail "This Python cannot set up pip. On Debian and Ubuntu: apt-get install python3-venv"
}

# use_environment FOLDER EXTRA [PINS [PACKAGE...]]: installs the checkout with that extra ("" for none)
# and any further packages, unless that has been done from the same files, and activates the environment.
use_environment() {
    local venv=$root/$1 extra=$2 pins=$root/${3:-constraints.txt} packages=("${@:4}")
    local stamp=$venv/.installed-${extra:-base} wanted
    wanted="$(cat "$root/pyproject.toml" "$root/constraints.txt" "$pins" | cksum) ${packages[*]:-}"
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || [ ! -x "$venv/bin/python" ]; then
        make_venv "$venv"
        say "Installing into $venv ..."
        local install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check -c "$pins")
        # pip does not apply constraints to an isolated build, so the pinned backend goes in first.
        "${install[@]}" hatchling editables
        "${install[@]}" --no-build-isolation -e "$root${extra:+[$extra]}" ${packages[@]+"${packages[@]}"}
        echo "$wanted" >"$stamp"
    fi
    # As an install would. Under PYTHONDONTWRITEBYTECODE, each new process would otherwise compile it all.
    "$venv/bin/python" -m compileall -q "$root/src"
    export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
}

# install_servers [chromium]: installs whichever of PostgreSQL, Redis and, if it is named, the browser is
# missing. Call it after use_environment.
install_servers() {
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    missing=$(python "$root/tests/servers.py" "$@")
    [ -n "$missing" ] || return 0
    missing=${missing//$'\n'/ }
    command -v apt-get >/dev/null ||
        fail "Missing: $missing. There is no apt-get here, so install them with this system's" \
            "package manager, and put their programs (initdb; redis-server or valkey-server; chromium) on PATH."
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || fail "Missing programs. As root, run: apt-get install $missing"
        apt=(sudo "${apt[@]}")
    fi
    say "Installing $missing with apt-get ..."
    "${apt[@]}" update
    # shellcheck disable=SC2086  # a word for each package
    "${apt[@]}" install --yes --no-install-recommends $missing
}
