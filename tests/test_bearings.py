"""Orders from a name, a geometry or a table, and the mistakes that people make with them."""

import math

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from bearingd.bearings import (
    Geometry,
    Orders,
    bearings_striking_at,
    catalogue_orders,
    check_orders,
    known_bearings,
    orders_of,
    orders_striking_at,
    parse_orders,
    possible_orders,
    reread_catalogue,
    resolve_bearings,
    resolve_orders,
    split_names,
)
from bearingd.catalogue import CATALOGUE, find_bearing
from bearingd.cli import main
from bearingd.designations import design_of


def test_the_6205_has_the_orders_that_its_source_quotes():
    orders, origin = resolve_orders("6205")
    assert astuple(orders) == pytest.approx((3.5848, 5.4152, 2.3567, 0.3983), abs=1e-4)
    assert "Case Western" in origin


@pytest.mark.parametrize("designation", CATALOGUE)
def test_every_entry_could_be_built_and_has_a_source(designation):
    orders = check_orders(catalogue_orders(designation))
    assert CATALOGUE[designation].source
    if designation.startswith("6"):  # no contact angle, so BPFO and BPFI fix the spin: this catches a mistyped digit
        ratio = (orders.bpfi - orders.bpfo) / (orders.bpfi + orders.bpfo)
        assert orders.bsf == pytest.approx((1 - ratio**2) / (2 * ratio), rel=0.003)


@pytest.mark.parametrize(
    "name", ["SKF 6205-2RS", "6205 ZZ", " skf6205-2rsh/c3", "62052RS", "6205-2RS JEM SKF", "NTN 6205LLU", "FAG–6205.2Z"]
)
def test_a_name_is_found_as_people_write_it(name):
    assert find_bearing(name) == "6205"


@pytest.mark.parametrize("name", ["62205", "62050", "16205", "7205", "NU205", "6299", "", "SKF"])
def test_another_bearing_is_never_taken_for_a_listed_one(name):
    assert find_bearing(name) is None


def test_an_unknown_designation_is_kept_without_orders_unless_they_are_needed():
    known, unknown = resolve_bearings(["6205", "XYZ 99"])
    assert (known.orders, unknown.name, unknown.orders) == (catalogue_orders("6205"), "XYZ 99", None)
    assert "geometry of XYZ 99 is unknown" in unknown.origin
    with pytest.raises(ValueError, match="not in the catalogue"):
        resolve_orders("XYZ 99")


@pytest.mark.parametrize("designation", [name for name in CATALOGUE if design_of(name)])
def test_each_listed_bearing_is_among_those_that_its_designation_allows(designation):
    for part, order in catalogue_orders(designation).strikes().items():
        assert orders_striking_at(design_of(designation), part, order)
    assert not orders_striking_at(design_of(designation), "outer_race", 2 * catalogue_orders(designation).bpfo)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("SKF 6319-2Z/C3", "deep-groove"),
        ("63052RS", "deep-groove"),
        ("UCP215", "deep-groove"),
        ("61908", "deep-groove"),
        ("7311 BECBP", "angular"),
        ("3310 A", "double-row"),
        ("2310", "self-aligning"),
        ("nu 311 ecp", "cylindrical"),
        ("NJ-2310", "cylindrical"),
        ("22216 EK", "spherical"),
        ("230/500", "spherical"),
        ("32310", "tapered"),
    ],
)
def test_a_designation_gives_its_type(name, kind):
    (bearing,) = resolve_bearings(name)
    assert (bearing.orders, bearing.is_known) == (None, True)
    assert bearing.design.kind.startswith(kind)


@given(st.from_regex(r"(N|NU|NJ|QJ)?[0-9]{3,5}(/[0-9]{1,4})?", fullmatch=True))
def test_whatever_is_taken_for_a_designation_could_be_built(name):
    if design := design_of(name):
        assert possible_orders(design)


def test_what_the_user_gives_is_never_estimated(tmp_path):
    (path := tmp_path / "own.csv").write_text("bearing,elements,element_mm,pitch_mm\n6209,10,11.9,65\n")
    assert resolve_bearings("6209")[0].design
    assert not resolve_bearings("6209", catalogue=path)[0].design
    assert not resolve_bearings(orders=catalogue_orders("6209"))[0].design


def test_the_bearings_that_strike_at_an_order_are_listed_nearest_first():
    assert bearings_striking_at(5.4152)[0][:2] == ("6205", "inner_race")
    assert ("6205", "rolling_element") in [match[:2] for match in bearings_striking_at(4.75)]
    assert bearings_striking_at(1.3) == []


@given(st.integers(6, 30), st.floats(0.5, 0.9), st.lists(st.floats(0.981, 1.019), min_size=4, max_size=4))
def test_orders_two_percent_off_pass_but_twice_the_spin_does_not(count, fill, errors):
    exact = astuple(orders_of(Geometry(count, 100 * fill * math.sin(math.pi / count), 100)))
    bpfo, bpfi, bsf, ftf = (order * error for order, error in zip(exact, errors, strict=True))
    check_orders(Orders(bpfo, bpfi, bsf, ftf))
    with pytest.raises(ValueError, match="too high"):
        check_orders(Orders(*exact[:2], 2 * exact[2], ftf))


def test_a_wind_turbines_published_orders_pass():
    assert parse_orders("6.72,9.46,2.87,0.42").bpfi == 9.46


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("3.585,5.415,4.714,0.398", "twice BSF; try 2.357"),
        ("5.415,3.585,2.357,0.398", "swapped"),
        ("107.4,162.2,70.6,11.9", "not Hz"),
        ("0.398,2.357,3.585,5.415", "give BPFO,BPFI,BSF,FTF"),
        ("3.585,5.415,2.357,0.602", "turning outer ring"),
        ("3.585,5.9,2.357,0.398", "whole number"),
        ("3.585,5.415,1.18,0.398", "too low"),
        ("3.585,5.415,2.357", "four numbers"),
        ("3.585,nan,2.357,0.398", "above 0"),
    ],
)
def test_impossible_orders_are_refused_with_the_likely_mistake(text, hint):
    with pytest.raises(ValueError, match=hint):
        parse_orders(text)


@given(st.integers(6, 40), st.floats(0.45, 0.95), st.sampled_from([0, 15, 25, 40, 60, 90]), st.sampled_from([2, 3, 6]))
def test_any_real_bearing_passes_even_from_a_rounded_table(count, fill, angle, digits):
    orders = orders_of(Geometry(count, 100 * fill * math.sin(math.pi / count), 100, angle))
    assert orders.bpfo + orders.bpfi == pytest.approx(count)
    check_orders(Orders(*(round(order, digits) for order in astuple(orders))))


@pytest.mark.parametrize("geometry", [Geometry(9, 39, 7.9), Geometry(30, 7.9, 39), Geometry(9, 7.9, 39, 120)])
def test_a_geometry_that_cannot_be_built_is_refused(geometry):
    with pytest.raises(ValueError, match=r"pitch|angle"):
        resolve_orders(geometry=geometry)


def test_only_one_description_may_be_given():
    assert resolve_orders() is None
    with pytest.raises(ValueError, match="only one of bearing and geometry"):
        resolve_orders("6205", None, Geometry(9, 7.94, 39.04))


def test_the_command_lists_shows_and_refuses():
    def run(*arguments):
        return CliRunner().invoke(main, ["bearings", *arguments])

    assert all(name in run().output for name in CATALOGUE)
    assert "107.54 Hz" in run("SKF", "6205-2RS", "--rpm", "1800").output
    assert "3.585" in run("--geometry", "9,7.94,39.04").output
    assert "cylindrical roller bearing, with 10 to 17 elements" in run("NU", "311").output
    assert (run("9999").exit_code, run("--geometry", "9").exit_code) == (1, 2)


@pytest.mark.parametrize(
    ("text", "names"),
    [("6205, NU 213", ("6205", "NU 213")), ("6313/6311", ("6313", "6311")), ("6205-2RS/C3", ("6205-2RS/C3",))],
)
def test_a_list_of_bearings_is_split_but_not_at_a_suffix(text, names):
    assert split_names(text) == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_sites_catalogue_adds_to_the_built_in_one_and_wins_over_it(tmp_path, encoding):
    text = (
        "Wälzlager\nDesignation;BPFO;BPFI;BSF;FTF;Elements;Element (mm);Pitch (mm);Contact angle (°);Source\n"
        "6205;3,05;4,95;1,99;0,381;;;;;Müller\nXR 77;;;;;12;10;60;40;\nXR 77 E;;;;;13;10;60;;\n"
    )
    (path := tmp_path / "own.csv").write_text(text, encoding)
    own, angled, reinforced, usual = resolve_bearings(["SKF 6205-2Z", "xr77/C3", "XR77E", "6203"], catalogue=path)
    assert (own.orders.bpfo, own.origin) == (3.05, "the catalogue's 6205 (Müller, own.csv row 3)")
    assert angled.orders == orders_of(Geometry(12, 10, 60, 40))
    assert reinforced.orders == orders_of(Geometry(13, 10, 60))
    assert usual.orders == catalogue_orders("6203")
    assert bearings_striking_at(angled.orders.bpfi, catalogue=path)[0].name == "XR 77"
    listing = CliRunner().invoke(main, ["bearings", "--catalogue", path, "--order", str(angled.orders.bpfi)]).output
    assert listing.startswith("XR 77")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("A,3.585,5.415,4.714,0.398", "own.csv row 2: BSF"),
        ("A,3.585,5.415,,0.398", "row 2: give bpfo"),
        ("A,3.585,x,2.357,0.398", "row 2: bpfi 'x'"),
        ("A,3.585,5.415,2.357,0.398\na,3.585,5.415,2.357,0.398", "row 3: A is listed twice"),
    ],
)
def test_a_mistake_in_a_catalogue_is_named_with_its_row(tmp_path, rows, cause):
    (tmp_path / "own.csv").write_text(f"bearing,bpfo,bpfi,bsf,ftf\n{rows}")
    with pytest.raises(ValueError, match=cause):
        resolve_bearings("6205", catalogue=tmp_path / "own.csv")


def test_a_housed_insert_is_the_plain_bearing_of_its_size():
    assert list(map(find_bearing, ["UCP208", "NTN UCFL 208-24", "UC310", "UCP202"])) == ["6208", "6208", "6310", None]
    assert find_bearing("UCP208", ["6208", "UC208"]) == "UC208"


def test_a_catalogue_is_read_again_only_on_request_and_only_if_it_is_sound(tmp_path):
    (path := tmp_path / "own.csv").write_text("bearing,elements,element_mm,pitch_mm\nA,9,8,40\n")
    assert "A" in known_bearings(path)
    path.write_text(path.read_text() + "B,10,8,40\n")
    assert "B" not in known_bearings(path)
    reread_catalogue(path)
    path.write_text("nonsense")
    with pytest.raises(ValueError, match="not a catalogue"):
        reread_catalogue(path)
    assert "B" in known_bearings(path)
