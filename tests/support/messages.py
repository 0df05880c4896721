"""Messages to feed to whatever stores, sends or shows them."""

import time

from msgspec.structs import replace

from bearingd.diagnostics import BrokerState, Diagnostics, LinkState, OutboxState
from bearingd.messages import SCHEMA, ChannelReading, Event, Finding, Health, iso_time

START_S = 1_800_000_000


def health(seq=1, time_s=None, rms_g=0.3, **changes):
    message = Health(
        schema=SCHEMA,
        asset="pump",
        epoch="5f1c9a",
        seq=seq,
        historical=False,
        time=iso_time(START_S + seq if time_s is None else time_s),
        clock_synced=True,
        sample=25600 * seq,
        lost_samples=0,
        status="running",
        rpm=1480.0,
        assessed_at=iso_time(START_S + seq),
        condition="ok",
        reason="as commissioned",
        hi=0.03,
        rise_db=0.4,
        cause=None,
        baseline="settled",
        maintenance=False,
        fault="normal",
        confidence=0.98,
        unknown_because=None,
        evidence=(),
        impact_g=None,
        strongest_at=None,
        velocity_condition=None,
        velocity_zone=None,
        remaining_life=None,
        channels={name: ChannelReading(0.11, rms_g, 1.2, 3.0, 1.1, "good") for name in ("v", "h", "a")},
    )
    return replace(message, **changes)


def finding(kind="bearing", severity="alarm", **changes):
    reason = "outer-race defect: strikes at 88.4 Hz on v, 14 dB above this machine's normal"
    return replace(Finding(kind=kind, severity=severity, since=iso_time(START_S), reason=reason), **changes)


def event(number=1, **changes):
    message = Event(
        schema=SCHEMA,
        asset="pump",
        id=f"e{number}",
        time=iso_time(START_S + number),
        historical=False,
        kind="condition",
        before="ok",
        after="warning",
        reason="v, 6.4–7.2 kHz, up 11 dB for 30 s",
    )
    return replace(message, **changes)


def well_diagnostics(**changes):
    """Of a gateway that is connected, and has dropped nothing."""
    well = {"time": iso_time(time.time()), "outbox": OutboxState(0, 0), "broker": BrokerState(True, None, 1, False)}
    return diagnostics(**well | changes)


def diagnostics(**changes):
    message = Diagnostics(
        schema=SCHEMA,
        gateway="hall",
        time=iso_time(START_S),
        clock_synced=True,
        version="1.0",
        models={"health": "shipped"},
        uptime_s=12.0,
        cpu_percent=0.5,
        memory_mib=150.0,
        store_problem=None,
        sources=(LinkState("/dev/null", "streaming", None, 25600.0, 25601.0, 0, 0, 0),),
        outbox=OutboxState(0, 7),
        broker=BrokerState(False, None, 0, False),
    )
    return replace(message, **changes)
