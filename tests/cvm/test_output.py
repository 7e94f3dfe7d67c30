"""The JSON, CSV and HTML output of the pattern analysis."""

import json

import numpy as np
import polars as pl

from bitsift import measure_patterns, write_report
from tests.cvm.oracles import (
    SENTENCE,
    simulate_chains,
    simulate_symmetric_chain,
)
from tests.cvm.samples import BITS


def test_constant_segment_has_null_h_with_reason():
    rng = np.random.default_rng(0)
    segments = [
        simulate_symmetric_chain(rng, 3000, 0.7),
        np.ones(3000),
        simulate_symmetric_chain(rng, 3000, 1.5),
        np.zeros(3000),
    ]
    result = measure_patterns(np.concatenate(segments * 2), window=100)
    assert result.changes["h_after"].has_nulls()
    assert "to undefined" in result.summary()
    assert "one of the two states" in result.to_dict()["null_reasons"]["h_after"]


def test_command_writes_flattened_tables_and_strict_json(cli, tmp_path):
    assert "h = 0.707" in cli("patterns", "--example", "--out", "out").out
    assert pl.read_csv(tmp_path / "out/sequences.csv")["z3"].to_list() == [0.2]
    assert json.loads((tmp_path / "out/result.json").read_text())["sequences"][0]["n"] == 30
    content = cli("patterns", "--string", "---+++", "--open", "--json").json
    assert content["sequences"][0]["h_interval"][1] is None
    assert "no upper bound" in content["null_reasons"]["h_interval"]
    assert cli("patterns", "--string", "ab", "--example").status == 2
    (tmp_path / "header.csv").write_text("date,depth,rain\n")
    assert "no rows" in cli("patterns", "header.csv").err


def test_json_is_ascii_and_has_reason_for_each_null():
    texts = {"é\u202e😀": SENTENCE, "empty": "", "runs": "aaaaxxxx"}
    result = measure_patterns(texts, window=5, ring=False)
    assert result.to_json().isascii()
    content = result.to_dict()
    assert [row["id"] for row in content["sequences"]] == list(texts)
    assert [row["h"] for row in content["sequences"]] == result.sequences["h"].to_list()
    assert content["sequences"][2]["h_interval"][1] is None
    assert {"h", "h_interval", "z"} <= set(content["null_reasons"])
    assert measure_patterns(BITS).to_dict()["null_reasons"] == {}


def test_reports_render_all_charts_and_escape_ids(tmp_path, open_report):
    rng, markup = np.random.default_rng(0), "</script><img src=x onerror=alert(1)>"
    chains = [*simulate_chains(rng, 400, 25, h=0.6)[0], *simulate_chains(rng, 400, 25, h=1.5)[0]]
    results = [
        measure_patterns({markup: SENTENCE * 9, "=1+1": "", "b": SENTENCE}, window=20),
        measure_patterns(chains, cluster=True, n_jobs=1),
        measure_patterns(rng.random((9, 9)) < 0.3, grid=True),
    ]
    for index, result in enumerate(results):
        page = open_report(write_report(result, tmp_path / str(index)), width=400)
        assert page.locator(".chart svg.marks").count() == len(result.charts())
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert "\n'=1+1," in (tmp_path / "0/sequences.csv").read_text()
