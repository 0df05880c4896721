#!/bin/sh
# Installs or upgrades bearingd as a service. The config and the state are never touched.
set -eu
umask 022

usage() {
    cat <<'END'
Usage: install.sh [--extras LIST] [--wheels DIR] [--root DIR]
       install.sh --pack DIR [--extras LIST] [--arch aarch64] [--for-python 3.11]

  --extras LIST  optional features, such as web,modbus (default: those of the last install, or of the pack)
  --wheels DIR   install from this folder of wheels alone, with no internet (default in a pack)
  --root DIR     install under this folder, and leave the running system alone
  --pack DIR     install nothing: gather into DIR all that a gateway with no internet needs

PYTHON names the interpreter (default: python3).
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}
root='' wheels='' pack='' arch=aarch64 for_python=3.11
unset extras
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --extras | --wheels | --root | --pack | --arch | --for-python) [ $# -ge 2 ] || fail "$1 needs a value" ;;
    *) fail "unknown option $1; see --help" ;;
    esac
    case $1 in
    --extras) extras=$2 ;;
    --wheels) wheels=$2 ;;
    --root) root=$(realpath -m "$2") ;;
    --pack) pack=$2 ;;
    --arch) arch=$2 ;;
    --for-python) for_python=$2 ;;
    esac
    shift 2
done

make_pack() {
    [ -z "$(ls -A "$pack" 2>/dev/null)" ] || fail "$pack is not empty"
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    "$python" -m venv "$work"
    "$work/bin/pip" wheel --quiet --no-deps --wheel-dir "$pack/wheels" "$here/.."
    set -- --platform "manylinux2014_$arch"
    for glibc in $(seq 17 36); do set -- "$@" --platform "manylinux_2_${glibc}_$arch"; done # up to Bookworm's
    case ,${extras-}, in *,daqhats,* | *,all,*) # pure Python, but published as source
        "$work/bin/pip" wheel --quiet --no-deps --wheel-dir "$pack/wheels" daqhats ;;
    esac
    "$work/bin/pip" download --quiet --only-binary :all: --python-version "$for_python" "$@" \
        --find-links "$pack/wheels" --dest "$pack/wheels" pip "$(ls "$pack"/wheels/bearingd-*.whl)${extras:+[$extras]}"
    cp "$here/install.sh" "$here"/*.service "$here/bearingd.toml" "$here/70-bearingd.rules" "$pack"
    echo "${extras-}" >"$pack/extras"
    echo "Copy $pack to the gateway ($arch, Python $for_python), and there run: sudo sh install.sh"
}

# The new release is built beside the running one, which a failure leaves as it was.
build_release() {
    mkdir -p "$home/releases"
    release=$(mktemp -d "$home/releases/$(date +%Y%m%d)-XXXX")
    trap 'rm -rf "$release"' EXIT
    trap 'exit 1' HUP INT TERM
    chmod 755 "$release"
    set -- "$wheels"/pip-*.whl
    if [ -f "$1" ]; then # then not even python3-venv is needed
        "$python" -m venv --without-pip "$release"
        set -- "$1/pip"
    else
        "$python" -m venv "$release" || fail "cannot make an environment: sudo apt install python3-venv"
        set -- -m pip
    fi
    set -- "$release/bin/python" "$@" install --quiet --disable-pip-version-check
    if [ -n "$wheels" ]; then
        "$@" --no-index --find-links "$wheels" "bearingd${extras:+[$extras]}" ||
            fail "$wheels lacks a wheel for $(uname -m) and $("$python" -V); nothing was changed"
    else
        "$@" --prefer-binary "$here/..${extras:+[$extras]}" ||
            fail "the install failed, and nothing was changed; with no internet, see --pack"
    fi
    "$release/bin/python" -I - "$extras" "$config" <<'END' || fail "nothing was changed"
import sys
from importlib.metadata import metadata
from pathlib import Path

from bearingd.config import load_config
from bearingd.errors import UserError, did_you_mean

known, config = metadata("bearingd").get_all("Provides-Extra"), Path(sys.argv[2])
for extra in {name.strip() for name in sys.argv[1].split(",")} - {"", *known}:
    sys.exit(f"there is no extra {extra!r}; {did_you_mean(extra, known)}")
try:
    config.exists() and load_config(config)
except UserError as error:
    sys.exit(f"the new release refuses {error}")
END
    echo "$extras" >"$release/extras"
    [ -n "$root" ] || sync -f "$release" # on the card before anything points to it
}

add_user() {
    mkdir -p "$root/etc/sysusers.d"
    {
        echo 'u bearingd - "Bearing health monitor" /var/cache/bearingd'
        for group in dialout audio spi gpio; do
            if grep -qs "^$group:" "$root/etc/group"; then echo "m bearingd $group"; fi
        done
    } >"$root/etc/sysusers.d/bearingd.conf"
    systemd-sysusers ${root:+"--root=$root"} bearingd.conf
    for folder in "$root/var/lib/bearingd" "$cache"; do
        [ -d "$folder" ] && continue
        install -d -m 750 "$folder"
        [ "$(id -u)" != 0 ] || chown "$(grep '^bearingd:' "$root/etc/passwd" | cut -d: -f3,4)" "$folder"
    done
}

# While the old release still watches the machines, and as the service's user, whose cache it is.
compile_kernels() {
    echo "Compiling for this processor, which takes some minutes on a Pi."
    CACHE_DIRECTORY=$cache "$release/bin/python" -I - "$config" <<'END' || fail "nothing was changed"
import os
import pwd
import sys
from pathlib import Path

from bearingd.config import load_config
from bearingd.errors import UserError

config, user = load_config(Path(sys.argv[1])), pwd.getpwnam("bearingd")
os.initgroups(user.pw_name, user.pw_gid)
os.setgid(user.pw_gid)
os.setuid(user.pw_uid)

from bearingd.daemon.assembly import assemble  # only now, since Numba makes folders

try:
    assemble(config)
except UserError as error:
    sys.exit(f"the new release refuses {error}")
END
}

switch_over() {
    install -D -m 644 "$here/bearingd.service" "$root/etc/systemd/system/bearingd.service"
    install -D -m 644 "$here/70-bearingd.rules" "$root/etc/udev/rules.d/70-bearingd.rules"
    [ -e "$config" ] || install -D -m 644 "$here/bearingd.toml" "$config"
    mkdir -p "$root/usr/local/bin"
    ln -sfn "$home/current/bin/bearingd" "$root/usr/local/bin/bearingd"
    ln -sfn "$home/current/bin/bearingd-train" "$root/usr/local/bin/bearingd-train"
    trap - EXIT
    ln -sfn "$release" "$home/next"
    mv -T "$home/next" "$home/current"
    for old in "$home"/releases/*; do
        [ "$old" = "$release" ] || [ "$old" = "$previous" ] || rm -rf "$old"
    done
    [ -n "$previous" ] || systemctl ${root:+"--root=$root"} --quiet enable bearingd.service
    if [ -z "$root" ]; then
        # For sensors that are already plugged in. A container has no udev.
        udevadm control --reload && udevadm trigger --subsystem-match=tty --subsystem-match=sound || true
        systemctl daemon-reload
        systemctl --quiet try-restart bearingd-overview.service 2>/dev/null || true # only where it was added
        systemctl try-restart bearingd.service ||
            fail "the new release did not start: see journalctl -u bearingd. To go back: ln -sfn $previous $home/current"
    fi
}

if [ -n "$pack" ]; then
    make_pack
    exit
fi

home=$root/opt/bearingd cache=$root/var/cache/bearingd config=$root/etc/bearingd/bearingd.toml
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run this with sudo"
[ "$(getconf LONG_BIT)" = 64 ] || fail "this needs a 64-bit system: onnxruntime and Numba have no 32-bit wheels"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "this needs Python 3.11 or later"
[ -n "$wheels" ] || [ ! -d "$here/wheels" ] || wheels=$here/wheels
[ -z "$wheels" ] || [ -d "$wheels" ] || fail "$wheels is not a folder"
previous=$(readlink "$home/current" || true)
if [ -z "${extras+given}" ]; then
    extras=$(cat "$home/current/extras" "$here/extras" 2>/dev/null | tr , '\n' | grep . | sort -u | paste -sd , -)
fi

build_release
add_user
set -- "$cache"/* # earlier releases' kernels: Numba keeps each release's in folders of their own
[ -n "$root" ] || [ -z "$previous" ] || compile_kernels
switch_over
rm -rf "$@"
echo "Installed $("$release/bin/bearingd" --version)${extras:+ with $extras}."
[ -n "$previous" ] || echo "Edit $config, then: sudo bearingd check && sudo systemctl start bearingd"
