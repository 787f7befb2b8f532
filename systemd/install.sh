#!/usr/bin/env bash
# Installs goosesight as a service on JetPack 6 or 7. Run it again to upgrade.
#
#   sudo systemd/install.sh [--onnxruntime-gpu WHEEL]
#   sudo systemd/install.sh --uninstall      keeps the config and the recorded flights
set -euo pipefail

HERE=$(cd "$(dirname "$0")" && pwd)
ROOT=${ROOT:-} # a folder to take for /
VENV=$ROOT/opt/goosesight
CONFIG=$ROOT/etc/goosesight/config.toml
UNIT=$ROOT/etc/systemd/system/goosesight.service
RULE=$ROOT/etc/udev/rules.d/99-goosesight.rules
ROUTER=$ROOT/etc/mavlink-router/main.conf
LINK=$ROOT/usr/local/bin/goosesight
# JetPack's TensorRT is built for the system's Python, and cannot come from pip.
PYTHON=$ROOT/usr/bin/python3

say() { echo "install: $*" >&2; }
fail() { say "$1" && exit "${2:-1}"; }
as_service() { (cd / && runuser -u goosesight -- "$LINK" "$@"); }
system_has() { "$PYTHON" -sc "import $1" 2>/dev/null; }

install_system_packages() {
    local packages=(python3-venv python3-dev g++ libusb-1.0-0 libudev1)
    system_has tensorrt && [ -x "$ROOT/usr/local/cuda/bin/nvcc" ] || packages+=(nvidia-jetpack python3-libnvinfer)
    dpkg -s "${packages[@]}" >/dev/null 2>&1 || { apt-get update && apt-get install -y "${packages[@]}"; }
}

install_python_packages() {
    "$PYTHON" -m venv --system-site-packages "$VENV"
    local extras=jetson,tools limits=$VENV/constraints.txt
    # A newer numpy here would shadow the one that the system's modules were built for.
    "$PYTHON" -sc 'import numpy; print("numpy<2" * (numpy.__version__ < "2"))' >"$limits" 2>/dev/null || true
    if system_has pyrealsense2; then
        say "using the system's own build of the RealSense SDK"
        "$VENV/bin/pip" uninstall --quiet --yes pyrealsense2
        extras=jetson
    fi
    # pycuda has no wheel for aarch64, and finds CUDA by nvcc.
    PATH=$ROOT/usr/local/cuda/bin:$PATH "$VENV/bin/pip" install --constraint "$limits" "$HERE/..[$extras]" \
        pycocotools pyyaml # `model build` needs these two of the tools
    # Kept, because each upgrade brings the CPU's package back.
    [ -z "$gpu_wheel" ] || { rm -rf "$VENV/gpu" && install -Dm644 -t "$VENV/gpu" "$gpu_wheel"; }
    if [ -d "$VENV/gpu" ]; then
        # The two packages hold the same files, so both must go first.
        "$VENV/bin/pip" uninstall --quiet --yes onnxruntime onnxruntime-gpu
        "$VENV/bin/pip" install --constraint "$limits" "$VENV"/gpu/*.whl
    fi
    install -D /dev/stdin "$LINK" <<EOF
#!/bin/sh
# The service's user gets the folders that systemd gives the service.
[ "\$(id -un)" != goosesight ] || export CACHE_DIRECTORY=/var/cache/goosesight STATE_DIRECTORY=/var/lib/goosesight
exec "$VENV/bin/goosesight" "\$@"
EOF
}

install_service() {
    for group in video render plugdev dialout; do groupadd --system --force "$group"; done
    id goosesight >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/goosesight --shell /usr/sbin/nologin goosesight
    usermod --append --groups video,render,plugdev,dialout goosesight
    mkdir -p "$ROOT/var/lib/goosesight" "$ROOT/var/cache/goosesight"
    chown goosesight: "$ROOT/var/lib/goosesight" "$ROOT/var/cache/goosesight"
    install -Dm644 "$HERE/goosesight.service" "$UNIT"
    install -Dm644 "$HERE/99-goosesight.rules" "$RULE"
    [ -e "$CONFIG" ] || install -Dm644 "$HERE/config.toml" "$CONFIG"
    [ -e "$ROUTER" ] || install -Dm644 "$HERE/mavlink-router.conf" "$ROUTER"
    command -v mavlink-routerd >/dev/null || say "mavlink-router is not installed: install it, or give $CONFIG the UART"
    if systemctl --quiet is-enabled nvgetty 2>/dev/null; then
        say "disabling nvgetty, which would hold a UART for a login"
        touch "$VENV/nvgetty-was-enabled"
        systemctl disable --now nvgetty
    fi
    udevadm control --reload
    udevadm trigger --subsystem-match=usb --subsystem-match=video4linux
    systemctl daemon-reload
    systemctl enable goosesight
}

uninstall() {
    [ ! -e "$UNIT" ] || systemctl disable --now goosesight
    [ ! -e "$VENV/nvgetty-was-enabled" ] || systemctl enable nvgetty
    ! cmp -s "$HERE/mavlink-router.conf" "$ROUTER" || rm "$ROUTER"
    rm -rf "$VENV" "$LINK" "$UNIT" "$RULE" "$ROOT/var/cache/goosesight"
    # Or the flights would pass to whichever user is next given its number.
    [ ! -d "$ROOT/var/lib/goosesight" ] || chown -R root: "$ROOT/var/lib/goosesight"
    ! id goosesight >/dev/null 2>&1 || userdel goosesight
    systemctl daemon-reload
    say "removed; the config in /etc/goosesight and the flights in /var/lib/goosesight are kept"
}

gpu_wheel=
case "$#:${1:-}" in
0: | 1:--uninstall) ;;
2:--onnxruntime-gpu) gpu_wheel=$2 ;;
*) fail "usage: install.sh [--onnxruntime-gpu WHEEL | --uninstall]" 2 ;;
esac
[ "$(id -u)" = 0 ] || fail "run this with sudo"
umask 022
if [ "${1:-}" = --uninstall ]; then
    uninstall
    exit
fi
release=$(sed -n 's/^# R\([0-9]*\) .*/\1/p' "$ROOT/etc/nv_tegra_release" 2>/dev/null || true)
[ "${release:-0}" -ge 36 ] || fail "this is not a Jetson with JetPack 6 or 7"

install_system_packages
[ ! -e "$UNIT" ] || systemctl stop goosesight
# Even if an upgrade fails, the aircraft must not be left without its service.
trap '[ ! -e "$UNIT" ] || systemctl start --no-block goosesight' EXIT
install_python_packages
install_service
status=0
as_service model build --config "$CONFIG" || status=1
as_service doctor --config "$CONFIG" || status=1
[ "$status" = 0 ] || fail "installed, but not fit to fly: mend what failed above"
