"""Every release must open store-3.zip whole, so it is never made again.

It is a store that was given 30 made-up health messages, the last 11 at stage 3, and an event. One reader has taken the
first ten messages, and the other the first five and the thirtieth. The asset was then renamed.
"""

import csv
import io
import zipfile
from pathlib import Path

import pytest

from bearingd.storage import History
from bearingd.storage.export import write_history_csv
from bearingd.storage.records import FIRST_READER, ONLY_READER, SECOND_READER
from tests.support.store import running_store


@pytest.fixture
def state_dir(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("store-3.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_each_reader_of_the_outbox_gets_what_it_has_not_taken(state_dir):
    with running_store(state_dir) as store:
        waiting = {reader: [entry.id for entry in store.pending(0, 99, reader)] for reader in range(3)}
        assert store.pending(29, 1)[0].message.stage == 3
    assert waiting[ONLY_READER] == list(range(6, 32))
    assert waiting[FIRST_READER] == list(range(11, 32))
    assert waiting[SECOND_READER] == [*range(6, 30), 31]


def test_the_former_name_leads_to_the_state(state_dir):
    with running_store(state_dir) as store:
        store.claim("old", None, ["old"])
        assert (store.saved_parts("old"), store.last_seq("old")) == ({"wear": b"0.9"}, 30)


def test_the_stages_are_in_the_history_and_its_csv(state_dir):
    write_history_csv(History(state_dir), "pump", file := io.StringIO())
    rows = [(row["stage"], row["doubling_days"]) for row in csv.DictReader(file.getvalue().splitlines())]
    assert rows == [("", ""), ("0", ""), ("3", "4.5"), ("3", "4.5")]
    assert [(event.kind, event.after, event.tag) for event in History(state_dir).events("pump")] == [
        ("stage", "3", "P-101A")
    ]
