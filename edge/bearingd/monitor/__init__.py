"""Windows in, health out, through one-way stages: measure, operation, baseline, detectors, alarms, message."""

from bearingd.monitor.migration import migrated
from bearingd.monitor.monitor import Monitor
from bearingd.monitor.state import StateError

__all__ = ["Monitor", "StateError", "migrated"]
