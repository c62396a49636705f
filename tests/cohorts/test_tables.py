import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfnodule.cohorts.tables import read_labels, read_points, read_scan_list, read_scores, write_table
from tfnodule.errors import InputError

UIDS = ["1.3.6.1.40", "1.3.6.1.5"]
POINTS = "seriesuid,coordX,coordY,coordZ,class\n007,-1.5,2,1200.25,1\n7,4,5.125,-6,0\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        POINTS,
        "\N{BYTE ORDER MARK}" + POINTS.replace("\n", "\r\n"),
        POINTS.replace("\n", "\r"),
        POINTS.replace(",", "\t"),
        POINTS.replace(",", ";").replace(".", ","),
        POINTS.replace(",", " , ").upper(),
        POINTS.replace("\n", ",\n,,,,,\n\n"),
        POINTS.replace("-", "\N{MINUS SIGN}").replace("coordX", "Coord X (mm)"),
        'sep=,\nOur "best candidates; by seriesuid, 2024\n\n' + POINTS,
        POINTS.replace("\n7,", "\nseriesuid,coordX,coordY,coordZ,class\n7,"),
        'class,note,coordZ,coordY,coordX,seriesuid\n1,"a,\nb","1200,25",2,-1.5,"007"\n0,,-6,5.125,4,7',
    ],
)
def test_every_way_of_saving_a_table_gives_the_same_points(saved, text):
    points = read_points(saved(text), "class")
    assert points.seriesuids.tolist() == ["007", "7"]
    assert points.centres_xyz.tolist() == [[-1.5, 2, 1200.25], [4, 5.125, -6]]
    assert points.values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + POINTS + "\n8,1,2,three,0", "t.csv, row 7: coordZ is 'three'"),
        (POINTS + "8,1,nan,3,0", "row 4: coordY is 'nan'"),
        (POINTS + "Total,2.5,7,1194,1", "row 4: seriesuid is 'Total'"),
        (POINTS + "8,1,2", "row 4: coordZ is empty"),
        (POINTS + ",1,2,3,0", "row 4: seriesuid is empty"),
        (POINTS + "8\0,1,2,3,0", "row 4: .*NUL"),
        (POINTS + "8,1,5,2,3,0", "row 4: 6 cells where 5"),
        (POINTS + '8,1,2,"1,200",0', "row 4: coordZ is '1,200'.*thousands"),
        (POINTS.replace("1200.25", '"1,200"'), "row 2: coordZ is '1,200'.*thousands"),
        (POINTS.replace("007", '"007'), "row 2: a quotation mark"),
        (POINTS.replace("coordY", "y"), "no column named coordY; row 1 is"),
        (POINTS.replace("class", "class,Class"), "row 1: two columns are named 'class'"),
        (POINTS.encode("utf-16"), "not UTF-8"),
        ("\n", "is empty"),
    ],
)
def test_what_is_ambiguous_is_refused_with_file_and_row(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_points(saved(text), "class")


def test_three_decimals_after_a_comma_are_decimals_under_semicolons(saved):
    points = read_points(saved("seriesuid;coordX;coordY;coordZ;class\na;1,200;0;0;1"), "class")
    assert points.centres_xyz.tolist() == [[1.2, 0, 0]]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        read_labels(tmp_path / "nothing.csv")


def test_a_header_alone_is_no_points(saved):
    points = read_points(saved(POINTS.splitlines()[0]), "class")
    assert points.centres_xyz.shape == (0, 3)
    assert points.by_scan() == {}


def test_points_are_grouped_by_scan(saved):
    groups = read_points(saved(POINTS + "007,0,0,0,0"), "class").by_scan()
    assert {uid: indices.tolist() for uid, indices in groups.items()} == {"007": [0, 2], "7": [1]}


def test_labels_as_spreadsheets_write_them(saved):
    labels = read_labels(saved("ID;Cancer\n007;TRUE\n7;0,0\n1e5;1E+00\nNA;no\n007;1"))
    assert labels == {"007": 1, "7": 0, "1e5": 1, "NA": 0}


@pytest.mark.parametrize(
    ("reader", "rows", "message"),
    [
        (read_labels, "a,1\nb,", "row 3: cancer is empty"),
        (read_labels, "a,0.5", "row 2: cancer is '0.5'; expected 0 or 1"),
        (read_labels, "a,1\nb,0\na,0", "row 4: 'a' has cancer 0 here and 1 in row 2"),
        (read_scores, "a,0.5\nb,55", "row 3: cancer is '55'; expected a probability"),
        (read_scores, "a,0.5\na,0.6", "row 3: 'a' has cancer 0.6 here and 0.5 in row 2"),
    ],
)
def test_bad_labels_and_scores_are_refused(saved, reader, rows, message):
    with pytest.raises(InputError, match=message):
        reader(saved("id,cancer\n" + rows))


@pytest.mark.parametrize(
    "form",
    ["{}\n{}", "{0}\r\n\r\n{1}\r\n{0}", "SeriesUID\n{}\n{}", "Test scans, 2024\n\n{}\n{}", "0;{};a\n1;{};b"],
)
def test_a_scan_list_with_or_without_a_header(saved, form):
    assert read_scan_list(saved(form.format(*UIDS))) == UIDS


def test_a_scan_list_never_takes_a_title_for_a_scan_or_a_scan_for_a_title(saved):
    assert read_scan_list(saved("007\nscan-b")) == ["007", "scan-b"]
    assert read_scan_list(saved(f"seriesuid\nmy scan\n{UIDS[0]}")) == ["my scan", UIDS[0]]
    for text in (f"scans\n{UIDS[0]}", "Test scans\n007"):
        with pytest.raises(InputError, match=r"row 1: .* put the header seriesuid"):
            read_scan_list(saved(text))


def test_written_text_is_no_formula_and_numbers_stay_numbers(tmp_path):
    rows = [["=1+1", -2.5, np.float32(-0.5)], ["@A1", "-1e-3", None], ["-2+3", np.int64(-7), "a;=1"]]
    write_table(tmp_path / "t.csv", ["id", "+x", "y"], rows)
    assert (
        tmp_path / "t.csv"
    ).read_text() == "id,'+x,y\n'=1+1,-2.5,-0.5\n'@A1,-1e-3,\n\"'-2+3\",-7,\"a;=1\"\n"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("'=+-@\t\r\n ,;\"|1é", min_size=1).filter(lambda text: text == text.rstrip())))
def test_any_id_comes_back_as_it_was_written(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    write_table(path, ["id", "cancer"], [(name, 0.25) for name in ids])
    assert read_scores(path) == dict.fromkeys(ids, 0.25)
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(row[0].lstrip().startswith(("=", "@")) for row in csv.reader(file))


def test_a_failed_write_leaves_the_old_table(saved):
    path = saved("old")
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["x"], ([1 / number] for number in (1, 0)))
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_luna16s_own_tables(real_data):
    annotations = read_points(real_data / "luna16/annotations.csv", "diameter_mm")
    scans = read_scan_list(real_data / "luna16/seriesuids.csv")
    assert (len(annotations), len(scans)) == (1186, 888)
    assert set(annotations.by_scan()) < set(scans)
