"""Files whose size says nothing of the work or the memory that they ask for."""

import subprocess
import sys
import time
import zipfile

import pytest
from numpy.testing import assert_allclose
from openpyxl import Workbook

from bearingd.recordings.formats import text
from tests.recordings.test_instruments import SAMPLES, rows
from tests.support.recordings import RATE, read


@pytest.mark.parametrize("unit", ["a", "7", "word ", "1,", "(", " ", "k=v ", "1.5 ", "unit", '"', "_", "a:", "x in "])
def test_a_very_long_line_above_the_header_costs_next_to_nothing(tmp_path, unit):
    (tmp_path / "a.csv").write_text(unit * (48000 // len(unit)) + "!\nt,a,b\n" + rows("{t},{x},{y}") + "End\n")
    started_s = time.process_time()
    assert_allclose(read(tmp_path / "a.csv")[1], SAMPLES)
    assert time.process_time() - started_s < 2


@pytest.mark.parametrize("empty", ["\n", ",,\n", '"","",""\n'])
def test_empty_rows_add_nothing_to_the_length(tmp_path, monkeypatch, empty):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 20_000)
    (tmp_path / "a.csv").write_text("Pump 7\nt,a,b\n" + rows("{t},{x},{y}") + empty * 50_000)
    assert read(tmp_path / "a.csv")[0].seconds == len(SAMPLES) / RATE


def with_a_far_cell(path):
    workbook = Workbook()
    workbook.active["A1"] = workbook.active["CQ1048576"] = 1
    workbook.save(path)


def with_a_long_shared_text(path):
    workbook = Workbook()
    for _ in range(2000):
        workbook.active.append([0])
    workbook.save(draft := path.with_name("draft.xlsx"))
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 500_000}</t></si></sst>")
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            new.writestr(name, old.read(name).replace(b't="n"', b't="s"'))


@pytest.mark.parametrize("write", [with_a_far_cell, with_a_long_shared_text])
def test_a_small_workbook_that_swells_is_refused_in_little_memory(tmp_path, write):
    write(tmp_path / "a.xlsx")
    script = """if True:
        import resource
        from bearingd.recordings import open_recording
        try:
            open_recording("a.xlsx")
        except Exception as error:
            print(error)
        own_kib = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        print(own_kib + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    """
    cause, peak_kib = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()
    assert "far more memory" in cause
    assert int(peak_kib) < 500_000
