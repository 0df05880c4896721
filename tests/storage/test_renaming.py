import numpy as np
import pytest
from click.testing import CliRunner

from bearingd.cli import main
from bearingd.storage import History
from bearingd.storage.captures import Capture, write_capture
from bearingd.storage.database import MAIN
from tests.support.daemon import Daemon, asset, serial_source
from tests.support.messages import START_S, event, health
from tests.support.store import running_store

WORN = {"baseline": b"as commissioned", "wear": b"0.9"}
FRESH = {"learning": b"1"}


def rename(store, old, new):
    return next(iter(store.claim(new, old, [new])), None)


def wear(store):
    store.submit("pump", [health(7), event()], WORN, (health(7, hi=0.9), 1.0), "order-1")


@pytest.mark.parametrize("while_running", [False, True])
def test_a_renamed_asset_keeps_its_state_seq_commands_and_history(tmp_path, while_running):
    samples = np.ones((1, 256), np.float32)
    write_capture(tmp_path, Capture("pump", START_S, "alarm", 4000.0, None, "cage", ("v",), samples), 1e9)
    if not while_running:
        with running_store(tmp_path) as store:
            wear(store)
    with running_store(tmp_path) as store:
        if while_running:
            wear(store)
        assert "renamed from pump" in rename(store, "pump", "p-7").reason
        assert (store.saved_parts("p-7"), store.last_seq("p-7")) == (WORN, 7)
        assert ("p-7", "order-1") in store.commands
    history = History(tmp_path)
    assert [(point.hi, len(point.channels)) for point in history.whole_trend("p-7")] == [(0.9, 3)]
    assert (history.events("p-7"), history.events("pump")) == ([event(asset="p-7")], [])
    assert [capture.asset for capture in history.captures("p-7")] == ["p-7"]
    with running_store(tmp_path) as store:
        assert rename(store, "pump", "p-7") is None
        assert (store.saved_parts("p-7"), store.saved_parts("pump"), store.last_seq("p-7")) == (WORN, {}, 7)
        assert list(store.commands) == [("p-7", "order-1")]
        assert sorted(store.published_assets()) == ["p-7", "pump"]
        assert [entry.message.asset for entry in store.pending(0, 9)] == ["pump", "pump"]


def test_a_late_renamed_from_still_brings_the_wear_and_renaming_back_undoes_it(tmp_path):
    with running_store(tmp_path) as store:
        wear(store)
        store.submit("p-7", [health(90, asset="p-7")], FRESH)
        rename(store, "pump", "p-7")
        assert (store.saved_parts("p-7"), store.last_seq("p-7")) == (WORN, 90)
        rename(store, "p-7", "pump")
        assert (store.saved_parts("pump"), store.saved_parts("p-7")) == (WORN, FRESH)
        rename(store, "pump", "p-7")
        assert store.saved_parts("p-7") == WORN


def test_a_day_on_the_old_config_does_not_overwrite_the_wear_even_if_the_store_is_lost(tmp_path):
    with running_store(tmp_path) as store:
        wear(store)
        rename(store, "pump", "p-7")
        store.submit("pump", parts=FRESH)
    (tmp_path / MAIN).unlink()
    with running_store(tmp_path) as store:
        assert (rename(store, "pump", "p-7"), store.saved_parts("p-7")) == (None, WORN)


@pytest.mark.parametrize(
    "configs",
    [
        ["D", "D<pump", "E<D", "D<pump"],
        ["D", "D<pump", "E<D", "pump"],
        ["D<pump", "pump", "D<pump", "D"],
        ["D<pump", "E<pump", "F<D"],
    ],
    ids=" ".join,
)
def test_the_wear_follows_the_bearing_through_renames_and_older_configs(tmp_path, configs):
    """Each config is a name, with its `renamed_from` after the sign."""
    with running_store(tmp_path) as store:
        wear(store)
    for config in configs:
        name, _, renamed_from = config.partition("<")
        with running_store(tmp_path) as store:
            store.claim(name, renamed_from or None, [name])
            if not store.saved_parts(name):
                store.submit(name, parts=FRESH)
    assert (store.saved_parts(name), store.last_seq(name)) == (WORN, 7)
    assert History(tmp_path).events(name) == [event(asset=name)]


def test_a_name_that_is_given_to_another_bearing_takes_and_gives_no_wear(tmp_path):
    with running_store(tmp_path) as store:
        wear(store)
        rename(store, "pump", "p-7")
        (refusal,) = store.claim("p-8", "pump", ["p-7", "p-8"])
        assert "'p-7' has taken over" in refusal.reason
        assert store.claim("pump", None, ["p-7", "pump"]) == []
        store.submit("pump", parts=FRESH)
        assert store.claim("pump", None, ["pump"]) == store.claim("p-7", "pump", ["p-7"]) == []
        assert (store.saved_parts("p-7"), store.saved_parts("pump")) == (WORN, FRESH)


def test_a_mistyped_renamed_from_is_reported(tmp_path):
    with running_store(tmp_path) as store:
        wear(store)
        assert "nothing is stored of 'pmup'" in rename(store, "pmup", "p-7").reason


def test_a_removed_asset_can_still_be_exported(tmp_path):
    gateway = Daemon(tmp_path, serial_source("absent") + asset("fan"))
    gateway.state_dir.mkdir()
    with running_store(gateway.state_dir) as store:
        wear(store)

    def export(name):
        return CliRunner().invoke(main, ["export", "history", name, "--config", str(gateway.config)]).output

    assert ",ok,normal,0.9," in export("pump")
    assert "did you mean 'fan'" in export("fam")
