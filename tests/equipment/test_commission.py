"""From an equipment list to configs that load."""

import csv
import random

import openpyxl
import pytest
from click.testing import CliRunner

from bearingd.cli import main
from bearingd.config import load_config

HEADER = "Gateway,Machine,Point,Speed (rpm),Power (kW),Bearing,Device,Input,Rate,g per count"
PUMP = f"""{HEADER}
hall,pump,motor,1480,160,6316,/tmp/a,1,25600,0.001
hall,pump,wet-end,1480,,6312,/tmp/a,2,,
"""


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def commission(folder, text=None, *options, name="list.csv"):
    if text is not None:
        (folder / name).write_text(text)
    return run("commission", folder / name, "-o", folder / "out", *options)


def configs(folder):
    return {path.parent.name: load_config(path) for path in (folder / "out").glob("*/bearingd.toml")}


def with_column(heading, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(PUMP.splitlines(), (heading, *cells), strict=True))


def test_the_template_commissions_as_it_stands_and_is_never_written_over(tmp_path):
    assert run("template", tmp_path / "list.csv").exit_code == 0
    assert "exists" in run("template", tmp_path / "list.csv").stderr
    result = commission(tmp_path)
    assert (result.exit_code, result.stderr) == (0, "")
    kiln, house = configs(tmp_path)["kiln"], configs(tmp_path)["pump-house"]
    assert [(asset.name, asset.tag, asset.iso_group, asset.iso_support, round(asset.rpm)) for asset in kiln.assets] == [
        ("fan-2-motor-de", "FN-202", 2, "flexible", 1470),
        ("fan-2-pedestal", "FN-202", 2, "flexible", 919),
        ("mixer-input", "MX-210", "small", "rigid", 1460),
        ("mixer-output", "MX-210", "small", "rigid", 589),
    ]
    (source,) = house.sources
    assert source.addresses == (0, 1)
    assert source.sensitivity_mv_per_g == (101.2, 98.7, 100.4, 99.1)
    assert source.directions == ("radial", "radial", "radial", "axial")
    assert house.wiring(house.assets[2]) == {0: [2, 3]}
    assert house.machines[0].shafts[0].vanes == 6


def test_a_workbook_of_forty_machines_with_a_title_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Line 3: rotating equipment"])
    sheet.append([])
    sheet.append([*HEADER.split(","), "Maker"])
    inputs = random.Random(1).sample(range(1, 9), 6)
    for number in range(40):
        for place, point in enumerate(("nde", "de", "pump")):
            wiring = [f"/dev/daq-{number // 2}", inputs[number % 2 * 3 + place], 25600, 0.001 * (place + 1)]
            sheet.append(
                [f"hall-{number // 10}", f"pump-{number}", point, 1480, 10 * number + 5, 6309, *wiring, "ACME"]
            )
        for column in (1, 2, 4, 5):
            sheet.merge_cells(None, sheet.max_row - 2, column, sheet.max_row, column)
    book.save(tmp_path / "list.xlsx")
    (tmp_path / "base.toml").write_text('state_dir = "state"\n[mqtt]\nhost = "broker"\n')
    result = commission(tmp_path, None, "--base", tmp_path / "base.toml", name="list.xlsx")
    assert "120 measuring point(s) on 4 gateway(s)" in result.stdout
    assert "columns not read: Maker" in result.stderr
    config = configs(tmp_path)["hall-3"]
    assert (config.gateway, config.mqtt.host, config.state_dir) == ("hall-3", "broker", tmp_path / "out/hall-3/state")
    last = config.assets[-1]
    assert (last.name, last.rpm, last.iso_group, last.bearing) == ("pump-39-pump", 1480, 1, "6309")
    assert config.wiring(last) == {4: [inputs[5] - 1]}
    assert config.sources[4].gains[inputs[5] - 1] == 0.003


@pytest.mark.parametrize(
    "text",
    [
        PUMP.replace(",", ";").replace("0.001", "0,001").replace("1480", "1.480"),
        PUMP.replace("1480", '"1,480 rpm"').replace("25600", "25.6 kHz").replace("6316", "6316.0"),
        PUMP.replace(HEADER, HEADER.upper()).replace("hall,pump,wet", "HALL,Pump,wet"),
        PUMP.replace("hall,pump,wet", ",,wet").replace("/tmp/a,2", ",2"),
        PUMP.replace(HEADER, "gateway,machine,point,rpm,power_kw,bearing,device,input,rate,g_per_count"),
        PUMP.replace(HEADER, f"{HEADER}\n,,,1/min,W,,,,kHz,-").replace("25600", "25.6").replace("160", "160000"),
    ],
)
def test_a_list_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    commission(tmp_path, PUMP)
    assert "unchanged" in commission(tmp_path, text).stdout


@pytest.mark.parametrize(
    ("heading", "cell", "read", "expected"),
    [
        ("Learn seconds", "40", lambda config: config.assets[0].learn_seconds, 40),
        ("velocity_alarm_mm_s", "9", lambda config: [a.velocity_alarm_mm_s for a in config.assets], [9, None]),
        ("Run topic", "plc/run", lambda config: config.assets[1].run.topic, "plc/run"),
        ("Device inputs", "4", lambda config: len(config.sources[0].channels), 4),
        ("Source", "Pipe", lambda config: str(config.sources[0].path), "/tmp/a"),
        ("Direction", "A", lambda config: config.sources[0].directions, ("axial", "radial")),
        ("ISO group", "1", lambda config: config.assets[1].iso_group, 1),
        ("Description", '"The ""big"" one"', lambda config: config.assets[1].description, 'The "big" one'),
    ],
)
def test_a_further_column_reaches_its_key(tmp_path, heading, cell, read, expected):
    commission(tmp_path, with_column(heading, cell, ""))
    assert read(configs(tmp_path)["hall"]) == expected


def test_a_route_is_a_folder_with_an_interval_and_named_columns(tmp_path):
    text = "Gateway,Machine,Point,Source,Device,Input,Rate,Interval (h)\n"
    commission(tmp_path, text + 'office,fan,de,folder,/srv/route/fan_*.csv,"Acc X, Acc Z",51.2 kHz,24')
    (source,) = configs(tmp_path)["office"].sources
    assert (source.columns, source.channels) == (("Acc X", "Acc Z"), ("fan-de-1", "fan-de-2"))
    assert (source.interval_seconds, source.folder_and_pattern[1]) == (86400, "fan_*.csv")


def test_points_may_have_tags_and_slots_of_their_own_and_the_speed_may_be_a_range(tmp_path):
    text = with_column("Tag,Modbus slot", "M-1,7", "P-1,8").replace("1480", "10-25 Hz").replace("(kW)", "(hp)")
    commission(tmp_path, text)
    config = configs(tmp_path)["hall"]
    assert [(asset.tag, asset.rpm) for asset in config.assets] == [("M-1", (600, 1500)), ("P-1", (600, 1500))]
    assert config.modbus.slots == {"pump-motor": 7, "pump-wet-end": 8}
    assert config.assets[1].power_kw == pytest.approx(119.3, abs=0.1)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (PUMP.replace("160", "big"), "cell E2 (Power (kW)): 'big' is not a number"),
        (PUMP.replace("160", '"1,600"'), "cell E2 (Power (kW)): '1,600' could be 1.6 or 1600"),
        (PUMP.replace("160", "160 mm"), "cell E2 (Power (kW)): it cannot be in mm"),
        (PUMP.replace("1480,,", "980,,"), "cell D3 (Speed (rpm)): 980, but cell D2 (Speed (rpm)) has 1480"),
        (PUMP.replace("1480", "148000"), "cell D2 (Speed (rpm)): 148000 must be <= 60000"),
        (PUMP.replace("25600", "2000"), "cell I2 (Rate): Expected `float` >= 4000"),
        (PUMP.replace("25600", ""), "cell I2 (Rate): the rate is missing"),
        (PUMP.replace("0.001", ""), "rows 2 to 3: the g_per_count is missing"),
        (PUMP.replace("a,2", "a,1"), "cell H3 (Input): input 1 of /tmp/a is also in row 2"),
        (PUMP.replace("a,2", "a,2027-01-03"), "cell H3 (Input): expected numbers"),
        (PUMP.replace("a,2", "a,"), "cell H3 (Input): the input is missing"),
        (PUMP.replace("wet-end", "Motor"), "cell C3 (Point): pump-motor is also in row 2"),
        (PUMP.replace("pump,wet", "P-1A/B,wet"), "cell B3 (Machine): machine 'P-1A/B' would break an MQTT topic"),
        (PUMP.replace("hall", ".."), "cell A2 (Gateway): a gateway's name"),
        (PUMP.replace("hall,pump,motor", ",pump,motor"), "cell A2 (Gateway): the gateway is missing"),
        (PUMP.replace("6312", "6312,6313").replace("2,,", "2,1,1"), "row 3: it has more cells than the header"),
        (PUMP.replace("Power", "Powr"), "column E is headed 'Powr (kW)': did you mean 'power'?"),
        (PUMP.replace("Point", "Place"), "no column is headed 'point'"),
        (with_column("RPM", "1480", ""), "columns D and K both give the rpm"),
        (with_column("Mounting", "ridgid", ""), "cell K2 (Mounting): it cannot be 'ridgid'; did you mean 'rigid'?"),
        (with_column("Shaft", "motor", ""), "cell K3 (Shaft): name it"),
        (with_column("Shaft,Driven teeth", "in,", "out,57"), "cell L3 (Driven teeth): give both"),
        (with_column("Shaft,Belt", "in,", "out,1250"), "cell L3 (Belt): shaft 'out' has belt_mm, which needs pulleys"),
        (with_column("Sensitivity", "100", ""), "cell K2 (Sensitivity): this type of source takes no"),
        (with_column("Direction", "V H A", ""), "cell K2 (Direction): 3 values for 1 input(s)"),
        (HEADER, "it must list 1 to 10,000 measuring points, not 0"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_by_its_cell_and_nothing_is_written(tmp_path, text, said):
    result = commission(tmp_path, text)
    assert result.exit_code == 1
    assert said in result.stderr
    assert not (tmp_path / "out").exists()


def test_one_run_names_every_bad_cell(tmp_path):
    said = commission(tmp_path, PUMP.replace("1480", "fast").replace("160", "?")).stderr
    assert all(f"cell {place} " in said for place in ("D2", "E2", "D3"))


def test_what_leaves_a_machine_poorly_watched_is_said(tmp_path):
    result = commission(tmp_path, PUMP.replace("160", "").replace("6312", "see drawing"))
    assert result.exit_code == 0
    assert "cell E2 (Power (kW)): with no power" in result.stderr
    assert "cell F3 (Bearing): " in result.stderr


def test_a_config_that_would_change_is_replaced_only_when_asked(tmp_path):
    commission(tmp_path, PUMP)
    assert "--overwrite" in commission(tmp_path, PUMP.replace("1480", "2960")).stderr
    assert configs(tmp_path)["hall"].assets[0].rpm == 1480
    commission(tmp_path, None, "--overwrite")
    assert configs(tmp_path)["hall"].assets[0].rpm == 2960


@pytest.mark.parametrize(
    ("base", "said"),
    [("[mqtt]\nhots = 'a'", "did you mean 'host'"), ("gateway = 'a'", "leave out"), ("[", "base.toml")],
)
def test_a_mistake_in_the_base_is_named(tmp_path, base, said):
    (tmp_path / "base.toml").write_text(base)
    assert said in commission(tmp_path, PUMP, "--base", tmp_path / "base.toml").stderr


def test_no_cell_can_end_in_a_traceback(tmp_path):
    run("template", tmp_path / "template.csv")
    rows = list(csv.reader((tmp_path / "template.csv").open()))
    odd = [
        "",
        "0",
        "-1",
        "1e400",
        "2.5",
        "x",
        "1-3",
        "9 9",
        "a,b",
        "2027-01-03",
        "audio",
        "replay",
        "0+0",
        "²",
        "1" * 400,
    ]
    rng = random.Random(0)
    for _ in range(150):
        changed = [list(row) for row in rows]
        for _ in range(2):
            changed[rng.randrange(1, len(rows))][rng.randrange(len(rows[0]))] = rng.choice(odd)
        with (tmp_path / "list.csv").open("w", newline="") as file:
            csv.writer(file).writerows(changed)
        result = commission(tmp_path, None, "--overwrite")
        assert result.exit_code == 0 or "row" in result.stderr or "cell" in result.stderr, result.stderr
