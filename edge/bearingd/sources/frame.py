"""bearingd's own serial frame: a header with a sample counter, interleaved values, and a CRC-32."""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from bearingd.config.sources import SerialSource
from bearingd.dsp.jit import kernel
from bearingd.samples import Block, Floats
from bearingd.sources.base import StreamStats
from bearingd.sources.decoder import Bytes, Decoder, Integers

HEADER = struct.Struct("<2sBBBBHII")
HEADER_BYTES = HEADER.size
CRC_BYTES = 4
MOST_SAMPLES = 0xFFFF
COUNTER_MODULUS = 1 << 32
UNPACKED_AT_ONCE = 128  # samples

# Offsets in the header.
VERSION_AT = 2
CHANNELS_AT = 3
WIDTH_AT = 4
FLAGS_AT = 5
SAMPLES_AT = 6
RATE_AT = 8
COUNTER_AT = 12

# What the kernel remembers between calls.
LAST_SIZE, IN_STEP, OTHER_CHANNELS, OTHER_RATE = range(4)


def encode_frame(first_sample: int, rate_hz: float, counts: NDArray[np.integer], width: int = 2) -> bytes:
    """`counts` is (samples, channels), and must fit `width` bytes."""
    samples, channels = counts.shape
    header = HEADER.pack(b"\xb5\xd1", 1, channels, width, 0, samples, round(rate_hz), first_sample % COUNTER_MODULUS)
    values = counts.astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, :width]
    body = header + values.tobytes()
    return body + zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def _crc_tables(count: int) -> NDArray[np.uint32]:
    """Row n is what each byte adds to the CRC when n more bytes follow it, so that rows can be looked up at once."""
    return np.array(
        [
            [zlib.crc32(bytes([byte]) + bytes(n)) ^ zlib.crc32(bytes(n + 1)) for byte in range(256)]
            for n in range(count)
        ],
        np.uint32,
    )


CRC_TABLES = _crc_tables(16)


@kernel
def _word(data: Bytes, at: int) -> int:
    return int(np.int64(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24))


@kernel
def _sample_count(data: Bytes, at: int) -> int:
    return int(np.int64(data[at + SAMPLES_AT] | data[at + SAMPLES_AT + 1] << 8))


@kernel
def _intact(frame: Bytes) -> bool:
    """Any message followed by its own CRC-32 leaves the same remainder."""
    table = CRC_TABLES
    crc = np.uint64(0xFFFFFFFF)
    whole = len(frame) // 16
    for step in range(whole):
        part = frame[16 * step :]
        low = high = np.uint64(0)
        for i in range(4):
            low ^= table[15 - i, np.uint8(part[i] ^ crc >> np.uint64(8 * i))]
        for i in range(4, 16):
            high ^= table[15 - i, part[i]]
        crc = low ^ high
    for byte in frame[16 * whole :]:
        crc = table[0, np.uint8(crc ^ byte)] ^ crc >> np.uint64(8)
    return bool(crc == 0xDEBB20E3)


@kernel
def _claimed_size(data: Bytes, at: int) -> int:
    """The size of the frame whose header starts here, or 0 if these bytes are no header."""
    is_synced = data[at] == 0xB5 and data[at + 1] == 0xD1
    is_known = data[at + VERSION_AT] == 1 and data[at + FLAGS_AT] == 0 and 2 <= data[at + WIDTH_AT] <= 3
    if not (is_synced and is_known):
        return 0
    return int(HEADER_BYTES + _sample_count(data, at) * data[at + CHANNELS_AT] * data[at + WIDTH_AT] + CRC_BYTES)


@kernel
def _has_intact_frame(data: Bytes, start: int, end: int) -> bool:
    for at in range(start, end - HEADER_BYTES + 1):
        size = _claimed_size(data, at)
        if 0 < size <= end - at and _intact(data[at : at + size]):
            return True
    return False


@kernel
def _unpack(values: Bytes, width: int, gains: Floats, target: Floats) -> None:
    """`gains` has one for each value of several samples, since a loop over one sample's is too short to vectorise."""
    for start in range(0, len(target), len(gains)):
        part, packed = target[start : start + len(gains)], values[width * start :]
        if width == 2:
            for i in range(len(part)):
                part[i] = np.float32(np.int16(packed[2 * i] | packed[2 * i + 1] << 8)) * gains[i]
        else:
            for i in range(len(part)):
                count = np.int32(packed[3 * i] << 8 | packed[3 * i + 1] << 16 | packed[3 * i + 2] << 24) >> 8
                part[i] = np.float32(count) * gains[i]


@kernel
def _next_run(
    data: Bytes, at: int, end: int, longest: int, rate_hz: float, gains: Floats, state: Integers, out: Floats
) -> tuple[int, int, int, int, bool]:
    """Decodes frames until the counter jumps: (bytes done with, first counter, samples, damaged, whether it did)."""
    channels = out.shape[1]
    jumped = False
    first = rows = damaged = 0
    while at + HEADER_BYTES <= end:
        size = _claimed_size(data, at)
        # Wait for the rest of a frame. But one longer than the last may have a damaged length, which an intact frame
        # inside it proves.
        is_incomplete = end - at < size <= longest
        if is_incomplete and (size <= state[LAST_SIZE] or not _has_intact_frame(data, at + 1, end)):
            break
        if not 0 < size <= min(longest, end - at) or not _intact(data[at : at + size]):
            damaged += size > 0 or state[IN_STEP] > 0
            state[IN_STEP] = 0
            at += 1
            continue
        state[LAST_SIZE] = size
        state[IN_STEP] = 1
        rate = _word(data, at + RATE_AT)
        counter = _word(data, at + COUNTER_AT)
        if data[at + CHANNELS_AT] != channels or abs(rate - rate_hz) >= 1:  # the header holds whole hertz
            state[OTHER_CHANNELS] = data[at + CHANNELS_AT]
            state[OTHER_RATE] = rate
        elif rows and counter != (first + rows) % COUNTER_MODULUS:
            jumped = True
            break
        else:
            first = first if rows else counter
            count = _sample_count(data, at)
            _unpack(data[at + HEADER_BYTES :], data[at + WIDTH_AT], gains, out[rows : rows + count].reshape(-1))
            rows += count
        at += size
    return at, first, rows, damaged, jumped


class FrameDecoder(Decoder):
    """Joins a stream anywhere, and passes only frames whose CRC holds. Blocks carry the device's 32-bit counter."""

    def __init__(self, config: SerialSource, stats: StreamStats) -> None:
        self._rate_hz = float(config.rate)
        self._channels = len(config.channels)
        self._longest = HEADER_BYTES + MOST_SAMPLES * self._channels * 3 + CRC_BYTES
        self._state = np.zeros(4, np.int64)
        super().__init__(config.gains, self._longest, stats)
        self._repeated_gains = np.tile(self._gains, UNPACKED_AT_ONCE)
        self._decode(0)  # loads the kernel

    def reset(self) -> None:
        super().reset()
        self._state[:] = 0

    def _decode(self, end: int) -> tuple[list[Block], int]:
        blocks = []
        at = 0
        jumped = True
        out = np.empty((end // (2 * self._channels), self._channels), np.float32)
        while jumped:
            at, first, rows, damaged, jumped = _next_run(
                self._buffer, at, end, self._longest, self._rate_hz, self._repeated_gains, self._state, out
            )
            self._stats.add_damaged(damaged)
            if rows:
                blocks.append(Block(first, out[:rows]))
            if jumped:
                out = out[rows:]
        if not blocks and self._state[OTHER_CHANNELS]:
            self._stats.report_mismatch(
                f"the device sends {self._state[OTHER_CHANNELS]} channels at {self._state[OTHER_RATE]} Hz, "
                f"but the config has {self._channels} at {self._rate_hz:g} Hz"
            )
            self._state[OTHER_CHANNELS] = 0
        return blocks, at
