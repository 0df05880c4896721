"""JSON and Sparkplug B out; operating signals and commands in."""

from bearingd.mqtt.check import probe
from bearingd.mqtt.uplinks import Uplinks

__all__ = ["Uplinks", "probe"]
