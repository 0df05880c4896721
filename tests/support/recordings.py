"""Writes samples in every format that bearingd reads, with each format's own library."""

import numpy as np

from bearingd.recordings import ReadOptions, open_recording

RATE = 12800
NAMES = ("x", "y", "z")


def noise(rows=4000, channels=3, seed=0):
    """In steps of 1/1024 g, which every format holds exactly."""
    values = np.random.default_rng(seed).normal(0, 0.2, (rows, channels)).clip(-0.99, 0.99)
    return (np.round(values * 1024) / 1024).astype(np.float32)


def read(path, **options):
    """The recording, and all its samples."""
    recording = open_recording(path, ReadOptions(**options))
    return recording, np.concatenate([block.samples for block in recording.blocks()])


def with_time(samples, rate):
    return np.column_stack([np.arange(len(samples)) / rate, samples])


def write_csv(path, samples, rate, header="time,x,y,z", separator=",", digits="%.10g"):
    np.savetxt(path, with_time(samples, rate), digits, separator, header=header.replace(",", separator), comments="")


def write_npy(path, samples, rate):
    np.save(path, samples)


def write_npz(path, samples, rate):
    np.savez(path, fs=rate, **dict(zip(NAMES, samples.T, strict=True)))


def write_sound(path, samples, rate):
    import soundfile

    soundfile.write(path, samples, rate, "FLOAT" if path.suffix == ".wav" else "PCM_24")


def write_mat(path, samples, rate):
    from scipy.io import savemat

    savemat(path, {"SampleRate": rate, **dict(zip(NAMES, samples.T, strict=True))})


def write_parquet(path, samples, rate):
    import pyarrow
    from pyarrow import parquet

    columns = {"time": np.arange(len(samples)) / rate, **dict(zip(NAMES, samples.T, strict=True))}
    parquet.write_table(pyarrow.table(columns), path)


def write_tdms(path, samples, rate, unit="g", **properties):
    from nptdms import ChannelObject, TdmsWriter

    properties |= {"wf_increment": 1 / rate, "unit_string": unit}
    with TdmsWriter(path) as writer:
        for first in range(0, len(samples), rate):
            columns = zip(NAMES, samples[first : first + rate].T, strict=True)
            writer.write_segment([ChannelObject("run", name, column.copy(), properties) for name, column in columns])


def write_uff(path, samples, rate, unit="g", binary=0, func_type=1, quantity=12, **fields):
    import pyuff

    functions = [
        pyuff.prepare_58(
            binary=binary,
            func_type=func_type,
            id1=name,
            rsp_node=1,
            rsp_dir=direction,
            ref_node=0,
            ref_dir=0,
            data=column.astype(float),
            x=np.arange(len(samples)) / rate,
            abscissa_spacing=1,
            abscissa_spec_data_type=17,
            ordinate_spec_data_type=quantity,
            orddenom_spec_data_type=0,
            ordinate_axis_units_lab=unit,
            **fields,
        )
        for direction, (name, column) in enumerate(zip(NAMES, samples.T, strict=True), 1)
    ]
    pyuff.UFF(str(path)).write_sets(functions, mode="add")


def write_workbook(path, samples, rate, header=("time", *NAMES)):
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("data")
    for row in (header, *with_time(samples, rate).tolist()):
        sheet.append(row)
    workbook.save(path)


def pulse_train(rows, period, width=8):
    """As an AC-coupled input records a tachometer's."""
    return (np.arange(rows) % period < width) * 5.0 - 0.5 + noise(rows, 1, seed=9)[:, 0] / 20


WRITERS = {
    ".csv": write_csv,
    ".npy": write_npy,
    ".npz": write_npz,
    ".wav": write_sound,
    ".flac": write_sound,
    ".mat": write_mat,
    ".parquet": write_parquet,
    ".tdms": write_tdms,
    ".uff": write_uff,
    ".xlsx": write_workbook,
}
