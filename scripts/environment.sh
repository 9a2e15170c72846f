# Sourced by launch and test. `install FOLDER EXTRAS` makes a virtual environment and installs the
# project in it, again only when something that the install depends on has changed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
export PIP_DISABLE_PIP_VERSION_CHECK=1 HF_HUB_DISABLE_TELEMETRY=1 DO_NOT_TRACK=1

fail() {
    echo "error: $*" >&2
    exit 1
}

find_python() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
        if "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    fail "afterturn needs Python 3.11, 3.12 or 3.13. Install one, or name it in PYTHON."
}

install() {
    local venv=$1 extras=$2 python dependencies sources
    dependencies=$({ echo "$root"; cat "$root/pyproject.toml"; } | cksum)
    # The editable install links each file, which is what lets mypy see the packages under their names.
    sources=$(cd "$root" && {
        find actors configs pipeline schemas -type f ! -name '*.pyc' ! -name '*.so' | sort
        cat setup.py actors/inference/model/cpu/*.[ch]
        command -v cc || true
    } | cksum)
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv --clear "$venv" || fail "cannot make a virtual environment (on Debian: apt install python3-venv)"
    fi
    if [ "$(cat "$venv/installed$extras" 2>/dev/null)" != "$dependencies $sources" ] || [ ! -d "$root/build" ]; then
        echo "Installing afterturn in $venv. The first time takes a minute or two." >&2
        "$venv/bin/python" -m pip install --quiet --editable "$root$extras" \
            --config-settings editable_mode=strict >&2 || fail "pip could not install afterturn; its messages are above."
        # The dev extra holds those that scripts/launch installs.
        for stamp in "[documents,train]" "$extras"; do echo "$dependencies $sources" >"$venv/installed$stamp"; done
    fi
}
