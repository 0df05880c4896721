"""What every source must do, whatever its hardware."""

from typing import get_args

import numpy as np
import psutil
import pytest

from bearingd.config.sources import FolderSource, SourceConfig
from bearingd.sources.base import DRIVERS
from tests.support.devices import DEVICES, IN_G, RATE, Card, Tape, Watched, needs_portaudio


def test_every_type_in_the_config_has_a_driver_and_a_device_here(tmp_path, stack):
    kinds = set(get_args(SourceConfig))
    assert {kind.__struct_config__.tag for kind in kinds} == set(DRIVERS)
    assert {type(device(tmp_path, stack).config) for device in DEVICES} == kinds - {
        FolderSource
    }  # it has its own tests


def take_a_stream(device, watched):
    watched.blocks.clear()
    device.plug()
    watched.until(lambda: watched.link.is_open)
    device.flow()
    watched.until(lambda: watched.count > RATE // 3)
    blocks = watched.blocks
    assert [block.fresh for block in blocks] == [True] + [False] * (len(blocks) - 1)
    assert list(np.diff([block.first_sample for block in blocks])) == [len(block.samples) for block in blocks[:-1]]
    assert all(block.samples.dtype == np.float32 and block.samples.flags.c_contiguous for block in blocks)
    skipped = int(getattr(device.config, "format", "") == "text")  # a first line may be the end of one
    np.testing.assert_allclose(watched.samples[: RATE // 3], IN_G[skipped:][: RATE // 3], rtol=1e-6)
    assert watched.state.status == "streaming"


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[needs_portaudio] * (kind is Card)) for kind in DEVICES])
def test_a_device_absent_at_boot_then_unplugged_streams_whenever_it_is_there_and_leaks_nothing(kind, tmp_path, stack):
    device, process = kind(tmp_path, stack), psutil.Process()
    stack.callback(device.unplug)
    descriptors, children = process.num_fds(), process.children()
    with Watched(device.config) as watched:
        assert watched.until_status("failed")
        assert not watched.blocks
        take_a_stream(device, watched)
        assert (watched.state.lost_samples, watched.state.reopened) == (0, 0)
        if kind is not Tape:  # an open file stays readable
            device.unplug()
            assert watched.until_status("failed")
            take_a_stream(device, watched)
            assert watched.state.reopened == 1
        device.unplug()
    assert process.num_fds() <= descriptors
    assert process.children() == children
