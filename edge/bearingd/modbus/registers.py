"""The register map: one asset's health as 16-bit integers. PLC programs rely on it: append, never move."""

from bearingd.codes import CODES, code
from bearingd.config.modbus import REGISTERS_A_SLOT
from bearingd.messages import Health, unix_time

UNKNOWN = 0x7FFF  # reads the same signed or unsigned, and never as a healthy zero
HEARTBEAT_PERIOD_S = 30000
FINDINGS_AT = 20  # a kind's severity is at this offset plus the kind's code


def asset_registers(health: Health | None) -> list[int]:
    """The whole of an asset's slot, in the order that docs/modbus.md lists."""
    registers = [UNKNOWN] * REGISTERS_A_SLOT
    if health is None:
        return registers
    findings = health.findings
    readings = health.channels.values()
    summary = [
        int(unix_time(health.time)) % HEARTBEAT_PERIOD_S,
        code("status", health.status),
        code("condition", health.condition),
        _scaled(health.hi, 1000),
        code("fault", health.fault),
        _scaled(_highest([reading.velocity_mm_s for reading in readings]), 100),
        _scaled(_highest([reading.rms_g for reading in readings]), 100),
        _scaled(health.rpm, 1),
        _scaled(health.temperature_c, 10),
        code("finding/kind", findings[0].kind if findings else "none"),
        sum(not finding.acknowledged for finding in findings),
        int(health.maintenance),
        _scaled(health.stage, 1),
        _scaled(health.doubling_days, 10),
    ]
    registers[: len(summary)] = summary
    severities: dict[str, str] = {finding.kind: finding.severity for finding in findings}
    for kind, number in CODES["finding/kind"].items():
        if number:
            registers[FINDINGS_AT + number] = code("finding/severity", severities.get(kind, "none"))
    return registers


def _highest(values: list[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _scaled(value: float | None, factor: int) -> int:
    """In two's complement. A value too large for a register stops just short of UNKNOWN."""
    if value is None or value != value:
        return UNKNOWN
    return round(min(max(value * factor, -UNKNOWN), UNKNOWN - 1)) & 0xFFFF
