import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bitsift import cluster_documents
from bitsift.documents.clustering.breakdown import compute_breakdown


def test_breakdown_test_is_calibrated_and_detects_dependence():
    rng, names = np.random.default_rng(0), ["a", "b", "c"]
    regions = pl.Series("region", rng.choice(["North", "north ", "South", ""], 200))
    p_values = [
        compute_breakdown(rng.integers(3, size=200), regions, names, 0).p_value for _ in range(20)
    ]
    assert 0.3 < np.mean(p_values) < 0.7
    labels = np.where(
        (regions == "South") & pl.Series(rng.random(200) < 0.6), 2, np.arange(200) % 3
    )
    result = compute_breakdown(labels, regions, names, 0)
    assert (result.p_value, result.shares["group"].n_unique()) == (0.001, 3)
    assert result.shares.filter(group="South", cluster=2)["p_adjusted"].item() < 0.01


@pytest.mark.parametrize(
    ("days", "first_group"),
    [(10, "2024-01-03"), (90, "week of 2024-01-01"), (400, "2024-01"), (1200, "2024 Q1")],
)
def test_dates_are_binned_by_calendar_period(days, first_group):
    dates = pl.Series([datetime.date(2024, 1, 3) + datetime.timedelta(day) for day in range(days)])
    groups = compute_breakdown(np.arange(days) % 2, dates.reverse(), ["a", "b"], 0).shares["group"]
    assert groups[0] == first_group
    assert groups.is_sorted()


def test_many_distinct_numbers_are_binned_into_quintiles():
    ages = pl.Series([*range(100), None])
    groups = compute_breakdown(np.arange(101) % 2, ages, ["a", "b"], 0).shares["group"]
    assert groups.gather([0, 8, 10]).to_list() == ["0 to 19", "80 to 99", "(missing)"]


@pytest.mark.parametrize(
    "by",
    [
        pd.Series(pd.period_range("2024-01", periods=3, freq="M")),
        pd.Series(pd.to_timedelta([1, 2, 3], unit="D")),
        pd.cut([1, 5, 9], 3),
        ["2024-01-05", "2024-02-07", "2024-03-01"],
    ],
)
def test_by_accepts_periods_durations_intervals_and_date_strings(by):
    result = cluster_documents(
        ["late fee", "app \ud83d crashes", "lost parcel"], np.int64(2), by=by
    )
    assert result.breakdown.shares["group"].n_unique() == 3
    assert "seed 0, k: 2" in result._repr_html_()
