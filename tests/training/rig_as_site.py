"""`python -m tests.training.rig_as_site RIG FOLDER` writes FOLDER/RIG.zip, the backup behind docs/learn.md's figure.

Each physical bearing of a public rig is an asset, and the first 4 s of each of its recordings are a capture.
"""

import csv
import os
import sys
from pathlib import Path

import numpy as np

from bearingd.bearings import Orders, catalogue_orders
from bearingd.messages import DEFECTS
from tests.support.backups import made_backup


def main(rig, folder):
    data = Path(os.environ["BEARINGD_DATA"])
    manifests = [(data / name).read_text().splitlines() for name in ("records.csv", "more_records.csv")]
    assets = {}
    for row in (row for lines in manifests for row in csv.DictReader(lines) if row["set"].startswith(rig)):
        facts = {
            "found": row["label"] if row["label"] in DEFECTS else "nothing",
            "rate_hz": float(row["rate"]),
            "orders": Orders(*map(float, row["orders"].split(","))) if row["orders"] else catalogue_orders("6204"),
        }
        specimen = row.get("specimen") or Path(row["file"]).stem.split("_")[2]
        life = assets.setdefault(specimen, facts | {"captures": [], "rpm": []})
        life["captures"].append(np.load(data / row["file"])[: 4 * int(row["rate"])])
        life["rpm"].append(float(row["rpm"]))
    made_backup(Path(folder), rig, assets)


if __name__ == "__main__":
    main(*sys.argv[1:])
