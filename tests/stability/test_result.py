import numpy as np
from sklearn.datasets import make_moons

from bitsift import choose_k
from bitsift.reports.page import render_html
from bitsift.stability import compare_clusterers

LABELS = np.repeat([0, 1], 40)
BLOBS = np.random.default_rng(0).normal(size=(80, 2)) + 10 * LABELS[:, None]


def test_json_keys_match_schema_version_1():
    content = choose_k(None, BLOBS, max_k=3, resamples=4, indices=True, truth=LABELS).to_dict()
    assert " ".join(content) == (
        "schema_version analysis settings seed notes k reason runners_up p_value method source "
        "columns labels consensus_labels confidence clusters stability_curve checks comparison "
        "runs truth null_reasons"
    )
    records = {key: content[key] for key in ("settings", "truth")}
    records |= {
        key: content[key][0]
        for key in ("clusters", "stability_curve", "checks", "comparison", "runs")
    }
    records["confusion"] = content["truth"]["confusion"][0]
    assert {key: " ".join(record) for key, record in records.items()} == {
        "settings": "criterion max_k resamples standardize indices",
        "truth": "ami accuracy confusion",
        "confusion": "cluster truth count",
        "clusters": "cluster size stability standard_error dissolved",
        "stability_curve": (
            "k score standard_error agreement agreement_error weakest_cluster bits valley_depth "
            "resamples verdict silhouette calinski_harabasz davies_bouldin dunn"
        ),
        "checks": "k prediction_strength lange_instability",
        "comparison": "method k score",
        "runs": "k run score",
    }


def test_connected_components_remark_is_independent_of_method_name():
    remark = "cutting the islands"
    assert remark in render_html(choose_k(None, make_moons(500, noise=0.05, random_state=0)[0]))
    candidates = {"islands": ("kmeans", BLOBS), "other": ("kmeans", BLOBS)}
    result = compare_clusterers(candidates, max_k=3, resamples=4)
    assert result.method == "islands"
    assert remark not in render_html(result)
