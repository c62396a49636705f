import math

import pytest


def test_froc_gives_the_official_figures(cli, real_data, tmp_path):
    tables = real_data / "luna16"
    options = ["--annotations", tables / "annotations.csv", "--excluded", tables / "annotations_excluded.csv"]
    options += ["--scans", tables / "froc-example/seriesuids.csv", "--plot", tmp_path / "froc.png", "--json"]
    figures = cli("evaluate", "froc", tables / "froc-example/findings.csv", *options)
    assert round(figures["cpm"], 6) == 0.847619
    assert [figures[name] for name in ("true_positives", "false_positives", "false_negatives")] == [
        98,
        1358,
        7,
    ]
    assert (tmp_path / "froc.png").is_file()


def test_patients_seen_in_training_stay_out_of_the_headline(cli, tmp_path):
    (tmp_path / "scores.csv").write_text("id,cancer,seen_in_training\n007,0.8,0\n7,0.4,0\nc,0.0,1\nd,0.5,0\n")
    (tmp_path / "labels.csv").write_text("id,cancer\n007,1\n7,0\nc,1\ne,0\n")
    figures = cli(
        "evaluate", "patients", tmp_path / "scores.csv", "--labels", tmp_path / "labels.csv", "--json"
    )
    assert (figures["count"], figures["auc"], figures["seen_in_training"]) == (2, 1, 1)
    assert figures["log_loss"] == pytest.approx(-math.log(0.8 * 0.6) / 2)
    assert figures["notes"] == [
        "scores without a label, left out: 1 ('d')",
        "labels without a score, left out: 1 ('e')",
    ]


def test_listed_scans_without_a_finding_are_pointed_out(cli, tmp_path):
    for name, column, value in (("found", "probability", 0.9), ("nodules", "diameter_mm", 6)):
        (tmp_path / f"{name}.csv").write_text(f"seriesuid,coordX,coordY,coordZ,{column}\na,0,0,0,{value}\n")
    (tmp_path / "scans.csv").write_text("a\nb\n")
    tables = "--annotations", tmp_path / "nodules.csv", "--scans", tmp_path / "scans.csv"
    assert cli("evaluate", "froc", tmp_path / "found.csv", *tables, "--json")["notes"] == [
        "scans in scans.csv without a finding, whose nodules count as missed: 1 ('b')"
    ]
