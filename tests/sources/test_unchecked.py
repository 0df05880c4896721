"""Packets and text have no checksum: whatever the line does, what passes must be what was sent."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearingd.recordings import open_recording, read_manifest
from bearingd.sources.base import StreamStats
from bearingd.sources.screen import RING_DOWN, SUSPECT
from bearingd.sources.serial import make_decoder
from tests.support.devices import COUNTS, PACKET, RATE, as_packets, as_text, feed, serial_config

TEXT = {"format": "text"}
FORMATS = [pytest.param(PACKET, as_packets, id="packet"), pytest.param(TEXT, as_text, id="text")]


def decode(stream, settings, chunk=10**6):
    stats = StreamStats()
    decoder = make_decoder(serial_config(**{"g_per_count": 1.0} | settings), stats)
    return [block for at in range(0, len(stream), chunk) for block in feed(decoder, stream[at : at + chunk])], stats


def joined(blocks):
    return np.concatenate([block.samples for block in blocks])


@pytest.mark.parametrize(("settings", "encode"), FORMATS)
def test_chunking_changes_nothing(settings, encode):
    stream = encode(COUNTS[:9000]) + b"\xff\xfe\n" + encode(COUNTS[9008:])
    whole = joined(decode(stream, settings)[0])
    assert len(whole) > RATE - 200

    @given(st.integers(200, 9000))
    def check(chunk):
        np.testing.assert_array_equal(joined(decode(stream, settings, chunk)[0]), whole)

    check()


@pytest.mark.parametrize(("settings", "encode"), FORMATS)
def test_noise_gives_no_samples(settings, encode):
    rng = np.random.default_rng(0)
    noisy = np.frombuffer(encode(np.tile(COUNTS, (4, 1))), np.uint8).copy()
    at = rng.integers(len(noisy), size=len(noisy) // 1000)
    noisy[at] ^= (1 << rng.integers(8, size=len(at))).astype(np.uint8)
    assert not decode(rng.bytes(10**6), settings)[0]
    assert not decode(noisy.tobytes(), settings)[0]


@pytest.mark.parametrize(("settings", "encode"), FORMATS)
@pytest.mark.parametrize("burst", [[[30000, 0, 0]], [[-31000, 9000, 20000], [15000, -28000, 700], [26000, 40, -19000]]])
def test_damage_inside_sound_framing_is_a_gap_not_an_impact(settings, encode, burst):
    counts = COUNTS.copy()
    counts[12000 : 12000 + len(burst)] = burst
    blocks, stats = decode(encode(counts), settings)
    assert RATE - 100 < len(joined(blocks)) < RATE - SUSPECT - RING_DOWN - len(burst)
    assert stats.damaged_frames >= 1
    for block in blocks:
        np.testing.assert_array_equal(block.samples, COUNTS[block.first_sample :][: len(block.samples)])


@pytest.mark.parametrize(("settings", "encode"), FORMATS)
def test_a_tachometers_edges_are_not_taken_for_damage(settings, encode):
    counts = COUNTS.copy()
    counts[:, 2] = COUNTS[:, 2] // 100 + 20000 * (np.arange(RATE) % 850 < 40)
    assert not decode(encode(counts), settings)[0]
    pulse_channels = serial_config().with_tachometers({"z", "another source's"}).pulse_channels
    blocks, stats = decode(encode(counts), settings | {"pulse_channels": pulse_channels})
    assert stats.damaged_frames == 0
    assert len(joined(blocks)) > RATE - 100


def test_a_lost_byte_costs_its_packet_and_the_samples_after_it_keep_their_numbers():
    stream = as_packets(COUNTS)
    (before, after), stats = decode(stream[: 98 * 800 + 50] + stream[98 * 800 + 51 :], PACKET)
    assert (len(before.samples), after.first_sample, stats.damaged_frames) == (16 * 800 - SUSPECT, 16 * 801, 1)
    np.testing.assert_array_equal(after.samples[:100], COUNTS[16 * 801 :][:100])


@pytest.mark.parametrize(
    "counts",
    [np.zeros_like(COUNTS), COUNTS // 900, (COUNTS > 1200).astype(np.int16)],
    ids=["flat", "a few counts", "a rare count"],
)
def test_a_quiet_sensor_is_not_taken_for_a_noisy_line(counts):
    blocks, stats = decode(as_packets(counts), PACKET)
    assert (len(blocks), stats.damaged_frames) == (1, 0)


def test_real_impacts_pass(real_data):
    for row in read_manifest(real_data / "records.csv")[::4]:
        recording = open_recording(row.path, row.options)
        samples = next(recording.blocks()).samples[:, :1]
        settings = PACKET | {"samples_per_packet": 1, "encoding": "float32", "channels": ("x",), "rate": 4000}
        sync = np.full((len(samples), 2), (0xAA, 0x55), np.uint8)
        blocks, _ = decode(np.hstack([sync, samples.copy().view(np.uint8)]).tobytes(), settings)
        assert len(joined(blocks)) == len(samples) - 1 - SUSPECT - RING_DOWN, row.path


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize("encoding", ["int16", "uint16", "int24", "int32", "float32", "float64"])
def test_packet_layouts(encoding, byte_order):
    counts = COUNTS[:8000] + 5000 * (encoding == "uint16")
    values = counts.astype(np.dtype(encoding.replace("24", "32")).newbyteorder(byte_order)).view(np.uint8)
    if encoding == "int24":
        values = np.delete(values, np.s_[3 * (byte_order == "little") :: 4], axis=1)
    stream = b"".join(b"\x7e\x81\x7e" + b"hd" + packet.tobytes() + b"t" for packet in values.reshape(2000, -1))
    layout = {"samples_per_packet": 4, "header_bytes": 2, "trailer_bytes": 1, "sync": "0x7E, 0x81, 0x7e"}
    blocks, _ = decode(stream[5:], PACKET | layout | {"encoding": encoding, "byte_order": byte_order})
    np.testing.assert_array_equal(joined(blocks)[:7000], counts[4:7004])


@pytest.mark.parametrize(
    ("line", "skip", "values"),
    [
        ("1,-2,+3\n", 0, [1, -2, 3]),
        (" 0.5\t-.25\t7.\r\n\r\n", 0, [0.5, -0.25, 7]),
        ("1e3; -2.5E-2; 4e+0;\r", 0, [1000, -0.025, 4]),
        ("x:1 y: 2, z=3\n# a remark\n", 0, [1, 2, 3]),
        ("$ACC,99120,1,2,3\n", 2, [1, 2, 3]),
        ("nan,-INF,ovf\n", 0, [np.nan] * 3),
    ],
)
def test_text_as_firmware_prints_it(line, skip, values):
    blocks, stats = decode(line.encode() * 7000, TEXT | {"skip_columns": skip})
    np.testing.assert_allclose(joined(blocks), np.tile(values, (7000 - SUSPECT - RING_DOWN, 1)), rtol=1e-6)
    assert stats.damaged_frames == 0


@pytest.mark.parametrize(
    ("line", "gain"),
    [
        ("X: 1  Y: 2  Z: 3  m/s^2 \r\n", 0.10197),
        ("1 m/s², 2 m/s², 3 m/s²\n", 0.1),
        ("1g,2g,3g\n", 1),
        ("x=1mg y=2mg z=3 mg\n", 0.001),
    ],
)
def test_a_unit_may_follow_the_values_if_the_sensitivity_is_that_units(line, gain):
    blocks, stats = decode(line.encode() * 7000, TEXT | {"g_per_count": gain})
    np.testing.assert_allclose(joined(blocks)[-1], np.multiply(gain, [1, 2, 3]), rtol=1e-6)
    assert stats.damaged_frames == 0


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("1 2 3 m/s^2\n", "lines such as '1 2 3 m/s^2', but its unit needs g_per_count = 0.10197"),
        ("Acceleration 1 2 3\r\n", "'Acceleration 1 2 3', but the config expects 3 numbers after skip_columns = 0"),
        ("1,2,3\nTemperature: 21 degC\n", "lines such as 'Temperature: 21 degC'"),
    ],
)
def test_readable_lines_that_cannot_be_used_are_quoted_and_not_blamed_on_the_baud_rate(lines, said, pty, watch):
    watched = watch(serial_config(pty.path, g_per_count=1, **TEXT))
    watched.until_open()
    assert said in watched.until_status("mismatch", hurry_s=0.1, each=lambda: os.write(pty.master, lines.encode() * 50))
    assert not watched.blocks


def test_what_a_wrong_baud_rate_gives_is_not_quoted():
    assert decode(np.random.default_rng(0).bytes(10**6), TEXT, chunk=300)[1].mismatch is None


@pytest.mark.parametrize("line", ["1,2\n", "1,2,3,4\n", "1,2,3x\n", "1,-,3\n", "1.2.3,4,5\n", "1,2,3e\n", "1" * 999])
def test_other_text_gives_nothing(line):
    assert not decode(line.encode() * 7000, TEXT)[0]


@pytest.mark.parametrize(
    ("settings", "encode", "words"),
    [
        (PACKET, as_packets, "66 bytes (2 channels?), but the config has 98 (3 channels)"),
        (TEXT, as_text, "2 values a line, but the config has 3"),
    ],
)
def test_a_wrong_channel_count_is_named_with_both_values(settings, encode, words):
    blocks, stats = decode(encode(COUNTS[:2000, :2]), settings)
    assert not blocks
    assert words in stats.mismatch
