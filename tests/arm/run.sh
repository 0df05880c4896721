#!/usr/bin/env bash
# Runs the gateway's kernels and shipped models on 64-bit Arm, under emulation. Debian: needs mmdebstrap and qemu-user.
# Usage: make arm
set -euo pipefail
cd "$(dirname "$0")/../.."
python=.venv/bin/python
work=${BEARINGD_ARM:-build/arm}
mkdir -p "$work"
work=$(realpath "$work")

echo "== The gateway's dependencies resolve to aarch64 wheels"
$python -m pip wheel --quiet --no-deps --wheel-dir "$work/wheel" .
wheel=$(ls "$work"/wheel/bearingd-*.whl)
arm=(--quiet --only-binary=:all: --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64)
for version in 3.11 3.13; do  # Raspberry Pi OS Bookworm and Trixie
    $python -m pip download "${arm[@]}" --python-version $version --dest "$work/wheels-$version" "${wheel}[audio,sparkplug,modbus,web]"
    echo "Python $version: $(find "$work/wheels-$version" -name '*.whl' | wc -l) wheels"
done

if [ ! -d "$work/root" ]; then
    mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libstdc++6,libgomp1 bookworm "$work/root"
fi
# onnxruntime crashes on the host's own /proc/cpuinfo, which qemu passes through: show it a Pi 4's Cortex-A72.
mkdir -p "$work/root/proc"
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd crc32\nCPU implementer\t: 0x41\nCPU architecture: 8\n' "$core"
    printf 'CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done >"$work/root/proc/cpuinfo"
rm -rf "$work/site"
$python -m pip install --no-warn-conflicts "${arm[@]}" --python-version 3.11 --target "$work/site" "$wheel" pytest pytest-timeout hypothesis psutil scipy
$python -m pip install --quiet --no-deps --target "$work/site" daqhats  # pure Python, published only as source
on_arm() {
    PYTHONPATH="$work/site" qemu-aarch64 -cpu cortex-a72 -L "$work/root" "$work/root/usr/bin/python3.11" "$@"
}

echo "== The kernels' own tests, on $(on_arm -c 'import platform; print(platform.machine())')"
on_arm -m pytest -q -p no:cacheprovider --timeout=3600 --ignore=tests/dsp/test_jit.py -k "not c_encoder" \
    tests/dsp tests/sources/test_frame.py

echo "== The shipped models: the same messages as on this machine"
$python -m tests.arm.agreement write "$work/recordings"
$python -m bearingd analyze --manifest "$work/recordings/manifest.csv" --learn-seconds 5 --jsonl >"$work/expected.jsonl"
on_arm -m bearingd analyze --manifest "$work/recordings/manifest.csv" --learn-seconds 5 --jsonl >"$work/found.jsonl"
$python -m tests.arm.agreement compare "$work/expected.jsonl" "$work/found.jsonl"
