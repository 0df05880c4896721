from contextlib import closing

import pytest

from bearingd.mqtt import connection
from bearingd.mqtt.sparkplug import device, node
from tests.support.sparkplug import NO_OVERLAP, Host


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(connection, "BARRIER_GAP_S", 0.05)
    monkeypatch.setattr(connection, "AZURE_REQUESTS", 100)
    monkeypatch.setattr(node, "BIRTH_GAP_S", 0.05)
    monkeypatch.setattr(device, "DYING_S", 0.1)


@pytest.fixture
def host(stack, broker):
    return stack.enter_context(closing(Host(broker.port)))


@pytest.fixture
def born(broker, host, gateway):
    """Starts a node with one health message behind it, and waits for its births."""

    def start(to=broker, sparkplug=NO_OVERLAP, **settings):
        births = len(host.seen("DBIRTH"))
        site = gateway(to, sparkplug=sparkplug, **settings)
        site.report()
        site.start()
        host.wait("DBIRTH", births + len(site.config.assets))
        return site

    return start
