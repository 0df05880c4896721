import socket
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from bearingd.config.gateway import WebConfig
from bearingd.daemon import outputs
from bearingd.errors import ConfigError
from tests.support import free_port, wait_for
from tests.support.messages import health
from tests.support.modbus import mbpoll
from tests.support.uplink import configure


def test_a_port_that_is_lost_in_a_reload_keeps_no_other_closed_and_is_tried_until_it_opens(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "REOPEN_S", 0.02)
    modbus, page = free_port(), free_port()
    config = replace(configure(tmp_path, 1, modbus={"port": modbus, "slots": {"pump": 1}}), web=WebConfig(port=page))
    with closing(outputs.Ports(config, SimpleNamespace(latest=lambda: [health()]))) as ports:
        with socket.create_server(("127.0.0.1", modbus)):
            for _ in range(2):
                with pytest.raises(ConfigError, match="modbus cannot listen"):
                    ports.open()
            socket.create_connection(("127.0.0.1", page)).close()
            assert "Address already in use" in ports.problem
        wait_for(lambda: not ports.problem)
        assert mbpoll(modbus, 102) == [1]
