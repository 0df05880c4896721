"""What gateways leave on a broker, made by hand."""

import time

import msgspec
from msgspec.structs import replace

from bearingd.messages import Finding, iso_time
from tests.support.messages import health, well_diagnostics


def asset_message(name, age_s=0.0, finding=None, found_s_ago=60, **changes):
    """`finding` is a kind and a severity."""
    now_s = time.time() - age_s
    message = health(time_s=now_s, asset=name, assessed_at=iso_time(now_s), rpm_source="vibration")
    if finding:
        kind, severity = finding
        since = iso_time(now_s - found_s_ago)
        found = Finding(kind=kind, severity=severity, since=since, reason=f"{kind} is up", advice=f"See to the {kind}.")
        message = replace(message, condition=severity, findings=(found,))
    return msgspec.json.encode(replace(message, **changes))


def gateway_message(name, age_s=0.0, **changes):
    sent_at = iso_time(time.time() - age_s)
    message = well_diagnostics(gateway=name, time=sent_at, version="2.0.0", models={}, uptime_s=9000, sources=())
    return msgspec.json.encode(replace(message, **changes))


def plant_messages(gateways, assets_each, **diagnostics):
    """Topics and payloads. Each gateway's last asset is in alarm, and every tenth has a warning."""
    for number in range(gateways):
        name = f"hall-{number}"
        yield f"bearingd/{name}/availability", b"online"
        yield f"bearingd/{name}/diagnostics", gateway_message(name, page_url=f"http://{name}:8080/", **diagnostics)
        for index in range(assets_each):
            finding = ("unbalance", "warning") if index % 10 == 0 else None
            finding = ("bearing", "alarm") if index == assets_each - 1 else finding
            asset = f"pump-{number}-{index}"
            yield f"bearingd/{name}/{asset}/health", asset_message(asset, finding=finding)


def retain(subscriber, messages):
    sent = [subscriber.client.publish(topic, payload, 1, retain=True) for topic, payload in messages]
    sent[-1].wait_for_publish(60)
