import json

import numpy as np
import polars as pl
import pytest

from bitsift import SequenceModel, load, save
from tests.markov.series import make_driven_pair

HTML_INJECTION = "</script><img src=x onerror=alert(1)>"


def write_table(path, names=("x", "y"), seed=0):
    dates = np.datetime64("2020-01-01") + np.arange(200)
    columns = dict(zip(names, make_driven_pair(200, seed=seed).values(), strict=True))
    pl.DataFrame({"date": dates, **columns}).write_csv(path, float_precision=4)
    return path


def test_example_recovers_planted_links_and_model_simulates(cli, tmp_path, open_report):
    outcome = cli("drivers", "--example", "--out", "run")
    assert "simulated" in outcome.out
    assert "no proof of cause" in outcome.out
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert {
        (link["source"], link["target"], link["lag"], link["sign"]) for link in result["links"]
    } == {
        ("dose", "rotifers", 0, -1),
        ("dose", "algae", 0, 1),
        ("nitrate", "algae", 1, 1),
        ("rotifers", "algae", 1, -1),
        ("algae", "rotifers", 2, 1),
        ("temperature", "bacteria", 3, 0),
    }
    assert np.shape(result["pair_scores"]) == (7, 7)
    assert result["periods"] == [14]
    assert len({score["method"] for score in result["validation"]["scores"]}) == 4
    page = open_report(tmp_path / "run/report.html", width=400)
    assert page.locator(".chart svg.marks").count() == 16
    assert page.evaluate("document.documentElement.scrollWidth") == 400

    assert (
        cli(
            "simulate", "run", "--set", "Dose=0", "--runs", 12, "--steps", 60, "--out", "new"
        ).status
        == 0
    )
    series = pl.read_csv(tmp_path / "new/simulation.csv")
    assert series["rotifers"].to_list() == pytest.approx(
        load(tmp_path / "run").simulate(60, runs=12, set={"dose": 0})["rotifers"]
    )
    means = pl.read_csv(tmp_path / "new/statistics.csv").filter(variable="rotifers")
    assert means["mean"].item() > 1.1 * means["mean_if_unset"].item()
    assert open_report(tmp_path / "new/report.html").locator(".chart svg.marks").count() == 6


def test_multiple_files_are_replicates_and_column_names_are_escaped(cli, tmp_path, open_report):
    names = ("=flow, l/s", HTML_INJECTION)
    paths = [write_table(tmp_path / f"site{seed}.csv", names, seed) for seed in (0, 1)]
    options = ["--inputs", names[0], "--discretize", f"{names[0]}=scalar:0.5", "--to", "2020-06"]
    result = cli("drivers", *paths, *options, "--json", "--out", "run").json
    assert [(link["source"], link["target"], link["n"]) for link in result["links"]] == [
        (*names, 360)
    ]
    assert [part["part"] for part in result["support"]] == ["site0.csv", "site1.csv"]
    assert result["variable_details"][0]["scheme"] == "steps of 0.5"
    assert "'=flow" in (tmp_path / "run/links.csv").read_text()
    assert HTML_INJECTION in open_report(tmp_path / "run/report.html").inner_text("main")
    series = cli("simulate", "run", "--start", paths[0], "--steps", 2, "--json").json["series"]
    assert series["time"] == ["2020-07-19T00:00:00", "2020-07-20T00:00:00"]


def test_short_series_reports_low_power_and_no_links(cli, tmp_path):
    pl.DataFrame(np.random.default_rng(0).normal(size=(25, 2))).write_csv(tmp_path / "few.csv")
    assert "Too little data" in cli("drivers", "few.csv", "--out", "run").out
    assert "No link beyond chance" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["drivers"], "No input"),
        (["drivers", "a.csv", "a.csv"], "given twice"),
        (["drivers", "a.csv", "--discretize", "x=cubic"], "Invalid scheme"),
        (["drivers", "a.csv", "--from", "2031"], "No row"),
        (["simulate", "a.csv"], "not a bitsift model"),
        (["simulate", "text.bitsift"], "contains a SequenceModel"),
        (["simulate", "--example", "--set", "dose"], "NAME=VALUE"),
    ],
)
def test_invalid_arguments_exit_with_status_2(cli, tmp_path, arguments, message):
    write_table(tmp_path / "a.csv")
    save(SequenceModel().fit("abab"), tmp_path / "text.bitsift")
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
