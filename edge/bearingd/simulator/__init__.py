"""A rotating machine in numbers. It feeds the demo, the tests and the shipped models."""

from bearingd.simulator.machine import TROUBLES, Damage, Machine, Mode, life
from bearingd.simulator.population import random_machine
from bearingd.simulator.signal import Simulator

__all__ = ["TROUBLES", "Damage", "Machine", "Mode", "Simulator", "life", "random_machine"]
