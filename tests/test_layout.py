"""Data flows one way, and the commands start quickly."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import bearingd
from bearingd.cli import COMMANDS

ROOT = Path(bearingd.__file__).parent
SHARED = {
    "bearings",
    "catalogue",
    "cluster",
    "codes",
    "tables",
    "config",
    "designations",
    "diagnostics",
    "errors",
    "messages",
    "ports",
    "samples",
    "__version__",
}
MAY_IMPORT = {
    **dict.fromkeys(SHARED, frozenset()),
    "dsp": set(),
    "simulator": {"dsp"},
    "recordings": {"dsp"},
    "sources": {"dsp", "recordings", "simulator"},
    "monitor": {"dsp"},
    "storage": set(),
    "signals": set(),
    "mqtt": {"signals", "storage"},
    "modbus": {"signals"},
    "notify": set(),
    "web": {"dsp", "monitor", "mqtt", "notify", "storage"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_follow_the_flow_of_data():
    for path in ROOT.rglob("*.py"):
        room = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for name in imports(path):
            assert name[0] != "bearingd_training", path
            assert name[:2] != ["scipy", "signal"], path
            if name[0] == "bearingd" and room in MAY_IMPORT:
                assert name[1] in {room, *SHARED, *MAY_IMPORT[room]}, f"{path} imports {'.'.join(name)}"
            if room == "monitor":
                assert name[0] not in ("time", "socket", "sqlite3", "threading"), path


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_no_command_imports_a_heavy_library_until_it_runs():
    modules = ", ".join(f"bearingd.cli.{name}" for name in COMMANDS)
    assert python(f"import sys, {modules}; print({{'numpy', 'numba', 'onnxruntime'}} & set(sys.modules))") == "set()"


@pytest.mark.parametrize("package", ["bearingd", "bearingd_training"])
def test_telemetry_is_off_before_onnxruntime_can_be_imported(package):
    code = f"import os, sys, {package}; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert python(code, ORT_DISABLE_TELEMETRY="0") == "1 False"


STAGES = ["measure", "operation", "baseline", "detectors", "alarms", "message"]


@pytest.mark.parametrize("stage", STAGES)
def test_no_stage_of_the_monitor_reads_a_later_one(stage):
    later = STAGES[STAGES.index(stage) + 1 :]
    paths = [*(ROOT / "monitor" / stage).rglob("*.py"), *(ROOT / "monitor").glob(f"{stage}.py")]
    assert paths
    for path in paths:
        assert not [name for name in imports(path) if name[:2] == ["bearingd", "monitor"] and name[2] in later], path
