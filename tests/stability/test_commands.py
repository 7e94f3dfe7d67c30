import json
import subprocess
import sys

import numpy as np
import polars as pl

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_choose_k_example_recovers_five_clusters(cli):
    result = cli("choose-k", "--example", "--json", "--indices").json
    assert (result["k"], len(result["labels"])) == (5, 435)
    assert result["truth"]["ami"] > 0.98
    assert max(result["stability_curve"], key=lambda row: row["score"])["k"] == 5
    assert result["checks"][0]["prediction_strength"] > 0.9
    assert all(0 < row["silhouette"] < 1 for row in result["stability_curve"])


def test_choose_k_does_not_import_scikit_learn():
    script = (
        "import sys; from bitsift.cli.app import run_command_line as run; "
        "status = run(['choose-k', '--example', '--json', '--max-k', '3']); "
        "sys.exit(status or 'sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_choose_k_outputs_escape_user_text(cli, tmp_path, open_report):
    x, y = np.random.default_rng(0).normal(size=(2, 80)) + 9 * (np.arange(80) % 2)
    ids = [f"{row:03}" for row in range(80)]
    columns = {"id": ids, MARKUP: x, "a.b[0]": y, "cluster": [MARKUP, "=1+1"] * 40}
    pl.DataFrame(columns).write_csv(tmp_path / "rows.csv")
    outcome = cli("choose-k", "rows.csv", "--truth", " Cluster", "--out", "out")
    assert outcome.out.startswith("2 clusters in rows.csv")
    assert "Left out 'id'" in outcome.err
    assignments = pl.read_csv(tmp_path / "out/assignments.csv", infer_schema=False)
    assert assignments["id"].to_list() == ids
    assert assignments["cluster_input"][1] == "'=1+1"
    assert pl.read_csv(tmp_path / "out/stability_curve.csv")["k"].to_list() == list(range(2, 11))
    page = open_report(tmp_path / "out/report.html", width=400)
    assert page.locator(".chart svg.marks").count() == 6
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_choose_k_reports_one_cluster_for_noise_and_rejects_unknown_column(cli, tmp_path):
    pl.DataFrame({"x": np.random.default_rng(0).normal(size=200)}).write_csv(tmp_path / "noise.csv")
    assert cli("choose-k", "noise.csv", "--out", "out").out.startswith("No clear clusters")
    assert json.loads((tmp_path / "out/result.json").read_text())["labels"] == [0] * 200
    failure = cli("choose-k", "noise.csv", "--columns", "depth")
    assert failure.status == 2
    assert "no column named 'depth'" in failure.err
