# Sourced by test. `install_browser` gets Chromium for the web page's tests, where that needs no password.
# Without it those tests are skipped, and say so.

has_browser() {
    local name
    for name in chromium chromium-browser google-chrome \
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
        command -v "$name" >/dev/null && return
    done
    return 1
}

install_browser() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive) apt=(apt-get -qq -o DPkg::Lock::Timeout=120)
    if [ -n "${AFTERTURN_CHROMIUM:-}" ] || has_browser || ! command -v apt-get >/dev/null; then
        return 0
    fi
    if [ "$(id -u)" -ne 0 ]; then
        sudo -n true 2>/dev/null || return 0
        as_root=(sudo -n "${as_root[@]}")
    fi
    echo "Installing Chromium, for the web page's tests." >&2
    "${as_root[@]}" "${apt[@]}" update >&2 || true # one broken source must not stop the others
    "${as_root[@]}" "${apt[@]}" install -y --no-install-recommends chromium >/dev/null ||
        echo "warning: Chromium could not be installed, so the web page's tests are skipped." >&2
}
