import numpy as np
import polars as pl
import pytest

from benchmarks.random_systems import (
    INDEPENDENT_KINDS,
    compute_f1,
    simulate_independent,
    simulate_random_graph,
)
from benchmarks.systems import SYSTEMS
from bitsift import InputError, find_drivers, read_table
from bitsift.markov.links.tables import _compute_response_means
from tests.markov.series import apply_ar1, get_link_set, make_driven_pair


def name_links(links):
    return {(f"x{source}", f"x{target}", lag) for source, target, lag in links}


@pytest.mark.parametrize("name", SYSTEMS)
def test_planted_links_are_recovered_and_match_model_contexts(name):
    data, truth = SYSTEMS[name](0, 2000)
    result = find_drivers(data)
    assert get_link_set(result) == name_links(truth)
    contexts = result.model.contexts_
    assert {
        (source, target, lag)
        for target in contexts
        for source, lag in contexts[target]
        if source != target
    } == name_links(truth)
    rule_sources = result.rules.explode("sources", empty_as_null=True).drop_nulls("sources")
    assert set(rule_sources.select("sources", "target").rows()) == {
        link[:2] for link in name_links(truth)
    }
    linked = {(source, target) for source, target, _ in truth}
    assert set(map(tuple, np.argwhere(result.pair_scores > 1).tolist())) == linked


def test_mean_f1_on_random_graphs():
    systems = [simulate_random_graph(seed) for seed in range(8)]
    assert (
        np.mean(
            [compute_f1(get_link_set(find_drivers(x)), name_links(truth)) for x, truth in systems]
        )
        > 0.93
    )


@pytest.mark.parametrize("kind", INDEPENDENT_KINDS)
def test_false_positive_rate_on_independent_series(kind):
    length = 1008 if kind == "weekly" else 300
    results = (
        find_drivers(simulate_independent(kind, seed, length)[:, :4], 6) for seed in range(25)
    )
    assert sum(len(result.links) > 0 for result in results) <= 3


def test_single_step_input_is_detected_as_source():
    switch = (np.arange(400) >= 250) * 1.0
    noise = np.random.default_rng(0).normal(size=(2, 400))
    data = {"switch": switch, "y": noise[0] + 3 * switch, "z": noise[1] - 3 * switch}
    actual = {link[:2] for link in get_link_set(find_drivers(data, inputs="switch"))}
    assert actual == {("switch", "y"), ("switch", "z")}


def test_single_event_is_rejected_and_repeated_events_are_linked():
    x, y = np.random.default_rng(0).normal(size=(2, 600))
    steps = np.arange(600)
    episodes = [50 * (np.abs(steps - middle) < 8) for middle in (200, 209)]
    assert not get_link_set(find_drivers({"x": x + episodes[0], "y": y + episodes[1]}))
    impulses = apply_ar1(60.0 * np.isin(steps, [70, 230, 310, 520]), 0.8)
    assert ("x", "y", 3) in get_link_set(
        find_drivers({"x": x + impulses, "y": y + np.roll(impulses, 3)})
    )


def test_missing_values_create_no_indirect_links():
    data, truth = SYSTEMS["indirect"](0, 2000)
    is_missing = np.random.default_rng(0).random(data.shape) < 0.6
    assert get_link_set(find_drivers(np.where(is_missing, np.nan, data))) == name_links(truth)


def test_pandas_index_supplies_time_and_replicate():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(make_driven_pair()).rename_axis("day")
    months = frame.set_axis(pd.period_range("1980-01", periods=400, freq="M"))
    sites = pd.concat({"north": frame[:200], "south": frame[200:]}, names=["site"])
    for data, group in ((frame[::-1], None), (months[::-1], None), (sites, "site")):
        assert get_link_set(find_drivers(data, group=group)) == {("x", "y", 2)}


def test_sustained_input_uses_between_replicate_effect():
    rng, runs = np.random.default_rng(0), []
    for mean_feed in (10, 10, 10, 15, 15, 20, 20, 20):
        pulses = rng.normal(size=150)
        algae = mean_feed / 2 - np.roll(pulses, 1) + rng.normal(size=150)
        runs.append({"feed": mean_feed + pulses, "algae": algae})
    model = find_drivers(runs, inputs="feed").model
    for feed in (10, 15, 20):
        algae = model.simulate(100, runs=10, set={"feed": feed})["algae"]
        assert algae.mean() == pytest.approx(feed / 2, abs=0.4)
    with pytest.raises(InputError, match="sustained levels only from"):
        model.simulate(set={"feed": 0})


def test_false_positive_rate_with_sparse_spikes():
    rng = np.random.default_rng(0)
    tables = (rng.exponential(size=(400, 4)) * (rng.random((400, 4)) < 0.04) for _ in range(20))
    assert sum(len(find_drivers(table).links) > 0 for table in tables) <= 2


def test_link_shape_sign_and_bits_match_generating_function():
    x, *noise = np.random.default_rng(0).normal(size=(4, 3000))
    lagged = np.roll(x, 1)
    data = {
        "x": x,
        "up": lagged + noise[0],
        "down": noise[1] - lagged,
        "bowl": lagged**2 + noise[2],
    }
    result = find_drivers(data, 3)
    links = {link["target"]: link for link in result.links.to_dicts()}
    assert {name: (link["sign"], link["shape"]) for name, link in links.items()} == {
        "up": (1, "raises"),
        "down": (-1, "lowers"),
        "bowl": (0, "U-shaped"),
    }
    # Signal and noise of equal variance carry half a bit.
    assert links["up"]["bits"] == pytest.approx(0.5, abs=0.04)
    curve = result.effects.filter(target="down")
    assert curve["effect"].to_numpy() == pytest.approx(-curve["value"].to_numpy(), abs=0.15)


def test_xor_is_detected_as_interaction_and_fitted_by_tree():
    a, b = np.random.default_rng(0).integers(2, size=(2, 400))
    data = {"a": a, "b": b, "c": np.roll(a, 1) ^ np.roll(b, 2)}
    result = find_drivers(data)
    assert sorted(result.links.select("source", "lag", "sign").rows()) == [("a", 1, 0), ("b", 2, 0)]
    assert result.model.bits(data)["c"] < 0.1


def test_first_difference_effect_gives_opposite_signs_at_adjacent_lags():
    noise = np.random.default_rng(0).normal(size=(2, 500))
    x = apply_ar1(noise[0], 0.98)
    result = find_drivers({"x": x, "y": noise[1] + 0.5 * (np.roll(x, 2) - np.roll(x, 3))})
    assert sorted(result.links.select("lag", "sign").rows()) == [(2, 1), (3, -1)]


def test_rule_counts_match_data():
    data = make_driven_pair()
    rules = find_drivers(data, 3, discretize="scalar:1").rules.filter(target="y", conditions=1)
    rule = rules.filter(pl.col("rule").str.contains(r"^When x 2 steps ago was above")).row(
        0, named=True
    )
    satisfies_condition = data["x"][:-2] > float(rule["rule"].split("above ")[1].split(",")[0])
    assert "y rises" in rule["rule"]
    assert (rule["cases"], rule["share"]) == (
        satisfies_condition.sum(),
        np.mean(np.diff(data["y"])[1:][satisfies_condition] > 0),
    )


def test_missing_values_reduce_only_affected_link_sample_size():
    data = make_driven_pair(1000)
    data["sparse"] = np.random.default_rng(1).normal(size=1000)
    data["y"] += 2 * np.roll(data["sparse"], 1)
    data["sparse"][200:] = np.nan
    row_counts = dict(find_drivers(data, 4).links.group_by("source").agg(pl.max("n")).rows())
    assert row_counts["x"] > 990
    assert 190 < row_counts["sparse"] <= 200


def test_subsampled_variable_uses_lag_of_sampling_interval():
    noise = np.random.default_rng(0).normal(size=(2, 3000))
    slow, fast = noise.cumsum(axis=1)
    slow[np.arange(3000) % 6 > 0] = np.nan
    result = find_drivers({"slow": slow, "fast": fast})
    assert not get_link_set(result)
    assert ("slow", 6) in result.model.contexts_["slow"]


def test_replicate_offsets_create_no_links_and_support_is_per_replicate():
    runs = [make_driven_pair(80, seed=seed, weight=1 if seed else -0.5) for seed in range(8)]
    runs = [{name: values + 10 * i for name, values in run.items()} for i, run in enumerate(runs)]
    result = find_drivers(runs)
    assert {link[:2] for link in get_link_set(result)} == {("x", "y")}
    n = 8 * (80 - result.longest_lag)
    assert result.links.select("n", "supported_in", "tested_in").row(0) == (n, 7, 8)
    assert result.support.filter(pl.col("relative_effect") < 0, lag=2)["part"].to_list() == ["1"]


def test_input_is_never_a_target():
    assert not get_link_set(find_drivers(make_driven_pair(), inputs="Y"))


def make_dose_experiment(effect, seed):
    rng = np.random.default_rng(seed)
    weeks = np.array([-4, -1, 0.1, 1, 2, 4, 8, 12, 19])
    return [
        {
            "week": weeks,
            "dose": np.full(9, dose),
            "other": rng.normal(size=9) + rng.normal(),
            "mayflies": rng.normal(size=9) + rng.normal() + effect * np.log1p(dose) * (weeks > 0),
        }
        for dose in [0, 0, 0, 0, 1, 1, 5, 5, 20, 20, 80, 80]
    ]


def test_treatment_is_tested_across_replicates_and_simulated():
    result = find_drivers(make_dose_experiment(-1.5, 0), inputs="dose")
    assert result.links.select("source", "target", "sign", "n").rows() == [
        ("dose", "mayflies", -1, 12)
    ]
    assert set(result.responses["level"]) == {"0", "1", "5", "20", "80"}
    control, treated = (result.model.simulate(9, runs=50, set={"dose": dose}) for dose in (0, 80))
    difference = (treated["mayflies"] - control["mayflies"]).to_numpy().reshape(50, 9).mean(axis=0)
    assert np.abs(difference[:2]).max() < 1e-9
    assert difference[2:].mean() == pytest.approx(-1.5 * np.log(81), rel=0.25)


@pytest.mark.parametrize("row_count", [120, 20_000])
def test_response_means_are_summed_in_row_order(row_count):
    rng = np.random.default_rng(0)
    doses, steps = rng.integers(3, size=(2, row_count))
    values = rng.lognormal(size=row_count)
    groups = {
        (dose, step): values[(doses == dose) & (steps == step)] for dose, step in np.ndindex(3, 3)
    }
    expected = [
        (*key, len(group), group.cumsum()[-1] / len(group)) for key, group in groups.items()
    ]
    observations = pl.DataFrame({"dose": doses, "step": steps, "mean": values})
    for _ in range(10):
        assert _compute_response_means(observations).rows() == expected


def test_false_positive_rate_of_treatment_test():
    assert (
        sum(len(find_drivers(make_dose_experiment(0, seed)).links) > 0 for seed in range(20)) <= 2
    )


def test_small_sample_gives_power_warning():
    assert "Too little data" in find_drivers(make_driven_pair(40)).summary()
    assert find_drivers(make_driven_pair(200)).caution is None


def test_result_is_independent_of_n_jobs():
    serial, parallel = (
        find_drivers(make_driven_pair(7000), 3, n_jobs=jobs).to_json() for jobs in (1, 2)
    )
    assert serial == parallel


def test_known_links_in_public_data(public_data):
    def find_signed_links(data, **options):
        links = find_drivers(data, **options).links.select("source", "target", "lag", "sign")
        return {
            (source.split(" ")[0], target.split(" ")[0], lag, sign)
            for source, target, lag, sign in links.rows()
        }

    directory = public_data / "series"
    chemostats = find_signed_links(
        [read_table(path) for path in sorted(directory.glob("chemostat/*.csv"))]
    )
    assert {("rotifers", "algae", 1, -1), ("algae", "rotifers", 1, 1)} <= chemostats
    assert "external" not in {link[1] for link in chemostats}
    lake = find_signed_links(read_table(directory / "lake_washington.csv"))
    assert {("Daphnia", "Bluegreens", 1, -1), ("Daphnia", "Non.daphnid.cladocerans", 1, -1)} <= lake
    assert len(lake) <= 15
    assert "Temp" not in {link[1] for link in lake}
    pyrifos = find_signed_links(read_table(directory / "pyrifos.csv"), group="ditch", inputs="dose")
    assert {("dose", taxon, 0, -1) for taxon in ("cloedipt", "caenhora", "NauLa")} <= pyrifos
