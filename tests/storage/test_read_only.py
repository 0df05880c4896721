"""A failing card is mounted read-only. Monitoring must go on from what it holds."""

import subprocess

import pytest

from bearingd.errors import UserError
from bearingd.storage import History
from bearingd.storage.database import MAIN
from bearingd.storage.lock import exclusive
from tests.support import wait_for
from tests.support.broker import Mosquitto, Subscriber
from tests.support.daemon import Daemon, asset, serial_source
from tests.support.messages import event, health
from tests.support.store import commit, running_store

WORN = {"wear": b"0.9"}


def remount(disk, mode):
    subprocess.run(["mount", "-o", f"remount,{mode}", disk], check=True)


@pytest.mark.parametrize("damaged", [False, True])
def test_the_state_is_read_and_is_saved_again_once_the_disk_allows(small_disk, damaged):
    with running_store(small_disk) as first:
        commit(first, [health(7), event()], WORN)
    if damaged:
        (small_disk / MAIN).write_bytes(b"garbled" * 999)
    remount(small_disk, "ro")
    with exclusive(small_disk), running_store(small_disk) as store:
        assert (store.saved_parts("pump"), store.last_seq("pump"), store.epoch != first.epoch) == (WORN, 7, True)
        commit(store, [health(8)], {"wear": b"1.0"})
        assert "failing" in [change.after for change in store.changes]
        assert damaged or History(small_disk).events("pump") == [event()]
        remount(small_disk, "rw")
        wait_for(lambda: store.send() or not store.problem)
    with running_store(small_disk) as store:
        assert store.saved_parts("pump") == {"wear": b"1.0"}


def test_a_daemon_that_was_killed_starts_and_publishes(small_disk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Mosquitto(folder) as broker, Subscriber(broker.port) as scada:
        daemon = Daemon(folder, serial_source("absent") + asset(), broker.port)
        daemon.edit('"state"', f'"{small_disk}"')
        daemon.state_dir = small_disk
        with daemon:
            before = scada.wait()
        remount(small_disk, "ro")
        try:
            daemon.start(wait=False)
            assert scada.wait(where=lambda body: body["epoch"] != before["epoch"], seconds=120)["seq"] > before["seq"]
            assert "monitoring goes on" in scada.wait("/event", lambda body: body["to"] == "failing")["reason"]
            assert "cannot write there" in daemon.cli("status").stderr
            assert daemon.stop() == 0
        finally:
            daemon.kill()


def test_a_state_directory_that_the_disk_cannot_make_is_tried_again(small_disk):
    remount(small_disk, "ro")
    with pytest.raises(UserError, match="Read-only") as refusal, exclusive(small_disk / "state"):
        pass
    assert refusal.value.exit_status == 1
