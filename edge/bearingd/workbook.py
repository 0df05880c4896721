"""A script that prints a workbook's sheets as JSON: tab-separated text by name, or the reason why it cannot.

It has a process of its own, with a cap on memory. The library allocates the whole rectangle between a sheet's furthest
cells, and a copy of a shared text for each use, so a file of a few kilobytes can ask for gigabytes.
"""

import csv
import io
import json
import resource
import sys
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

MEMORY_BYTES = 256 << 20
MEMORY_A_BYTE = 60  # more for each byte of the file: a full sheet of numbers takes about half of this
TEXT_BYTES = 8 << 20
TEXT_A_BYTE = 20


def sheets_of(path: Path) -> dict[str, str]:
    sheets = {}
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            text = io.StringIO()
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            cells = ([int(x) if isinstance(x, float) and x.is_integer() else x for x in row] for row in rows)
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells)
            sheets[name] = text.getvalue()
    return sheets


def main(path: Path) -> None:
    size = path.stat().st_size
    _, hard_cap = resource.getrlimit(resource.RLIMIT_DATA)
    cap = MEMORY_BYTES + MEMORY_A_BYTE * size
    resource.setrlimit(resource.RLIMIT_DATA, (cap if hard_cap < 0 else min(cap, hard_cap), hard_cap))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the library aborts when it is refused memory
    try:
        sheets = sheets_of(path)
    except (CalamineError, OSError) as error:
        json.dump(f"it is not a workbook, or is damaged ({error})", sys.stdout)
        return
    if sum(map(len, sheets.values())) > TEXT_BYTES + TEXT_A_BYTE * size:
        raise MemoryError
    sys.stdout.write(json.dumps(sheets))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
