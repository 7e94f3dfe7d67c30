"""Cross-tabulation of clusters with another column, and a permutation test of independence."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.time_column import ISO_DATE_PATTERN
from bitsift.information import mutual_information
from bitsift.resampling import Seed, compute_permutation_p_value, spawn_seeds
from bitsift.stability.metrics.agreement import contingency

_MAX_GROUPS, _MAX_PERIODS, _N_PERMUTATIONS = 24, 18, 999
#: The format of each calendar period, from the shortest period to the longest.
_PERIOD_FORMATS = frozendict(
    {
        "1h": "%Y-%m-%d %H:00",
        "1d": "%Y-%m-%d",
        "1w": "week of %Y-%m-%d",
        "1mo": "%Y-%m",
        "1q": "%Y Q%q",
        "1y": "%Y",
        "10y": "%Ys",
    }
)


@dataclass(frozen=True)
class Breakdown:
    """The distribution of clusters within groups of documents.

    The attribute names are keys of result.json.

    Attributes
    ----------
    column
        The name of the grouping column.
    is_ordered
        Whether the groups are periods or numeric ranges, in ascending order.
    bits, p_value
        The mutual information between cluster and group, and its permutation p-value.
    shares
        For each `group` and `cluster`: the `count`, its `share` of the group, the cluster's
        `overall_share`, and `p_adjusted` for their difference, max-T adjusted over all cells.
    """

    column: str
    is_ordered: bool
    bits: float
    p_value: float
    shares: pl.DataFrame

    def format_summary(self) -> str:
        """State the outcome of the test in one sentence."""
        outcome = "differs" if self.p_value <= 0.05 else "does not clearly differ"
        return f"The mix of clusters {outcome} by {self.column} (p = {self.p_value:.3f})."


def compute_breakdown(
    labels: np.ndarray, values: pl.Series, names: list[str], seed: Seed
) -> Breakdown | None:
    """Cross-tabulate `labels` with groups of `values`. Return None if every label is -1."""
    is_assigned = labels >= 0
    if not is_assigned.any():
        return None
    groups, is_ordered = _group_values(values.filter(is_assigned))
    observed = contingency(groups.to_physical().to_numpy(), labels[is_assigned])
    table = np.zeros((len(observed), len(names)), np.int64)
    table[:, : observed.shape[1]] = observed
    null_tables = _draw_null_tables(table, spawn_seeds(seed, 1)[0])
    bits = mutual_information(table)
    p_value = compute_permutation_p_value(bits, list(map(mutual_information, null_tables)))

    sizes, overall = table.sum(axis=1, keepdims=True), table.sum(axis=0) / table.sum()
    standard_errors = np.sqrt(sizes * overall * (1 - overall) * (1 - sizes / table.sum())) + 1e-9
    residuals, null_residuals = (
        np.abs(counts - sizes * overall) / standard_errors for counts in (table, null_tables)
    )
    p_adjusted = compute_permutation_p_value(
        residuals, null_residuals.max(axis=(1, 2), keepdims=True)
    )
    group, cluster = np.indices(table.shape).reshape(2, -1)
    shares = pl.DataFrame(
        {
            "group": groups.dtype.categories.gather(group),  # type: ignore[attr-defined]
            "cluster": cluster,
            "name": pl.Series(names).gather(cluster),
            "count": table.ravel(),
            "share": (table / sizes).ravel(),
            "overall_share": overall[cluster],
            "p_adjusted": np.ravel(p_adjusted),
        }
    )
    return Breakdown(values.name, is_ordered, bits, float(p_value), shares)


def _draw_null_tables(table: np.ndarray, seed: int) -> np.ndarray:
    """Draw random tables with the margins of `table`, in time independent of its total.

    Importing `scipy.stats` for `random_table` would add 0.4 s of CPU time to a command that takes
    2.2 s on 737 documents.
    """
    rng = np.random.default_rng(seed)
    tables = np.zeros((_N_PERMUTATIONS, *table.shape), np.int64)
    remaining = np.tile(table.sum(axis=0), (_N_PERMUTATIONS, 1))
    for group, size in enumerate(table.sum(axis=1)):
        n_draws, n_others = np.full(_N_PERMUTATIONS, size), remaining.sum(axis=1)
        for cluster in range(table.shape[1]):
            n_others -= remaining[:, cluster]
            tables[:, group, cluster] = rng.hypergeometric(remaining[:, cluster], n_others, n_draws)
            n_draws -= tables[:, group, cluster]
        remaining -= tables[:, group]
    return tables


def _group_values(values: pl.Series) -> tuple[pl.Series, bool]:
    """Return the group of each value as an Enum, and whether the groups are ordinal."""
    if values.dtype == pl.String and values.str.contains(ISO_DATE_PATTERN).all():
        with suppress(pl.exceptions.PolarsError):
            values = values.str.to_datetime()
    if values.dtype == pl.Duration:
        values = values.dt.to_string("polars")
    is_time = values.dtype in (pl.Date, pl.Datetime)
    is_ordered = is_time or values.dtype.is_numeric()
    if is_time:
        groups = _bin_times(values.cast(pl.Datetime) if values.dtype == pl.Date else values)
    elif is_ordered:
        values = values.fill_nan(None) if values.dtype.is_float() else values
        groups = _bin_numbers(values)
    else:
        groups = _normalize_categories(values)
    if is_ordered:
        order = groups.gather(values.arg_sort(nulls_last=True)).unique(maintain_order=True)
    else:
        order = groups.unique(maintain_order=True)
        order = order.gather(groups.unique_counts().arg_sort(descending=True))
    order = order.fill_null("(missing)").unique(maintain_order=True)
    return groups.fill_null("(missing)").cast(pl.Enum(order)), is_ordered


def _bin_times(times: pl.Series) -> pl.Series:
    """Bin by the shortest calendar period that gives at most `_MAX_PERIODS` groups."""
    has_time_of_day = (times != times.dt.truncate("1d")).any()
    for period in list(_PERIOD_FORMATS)[0 if has_time_of_day else 1 :]:
        truncated = times.dt.truncate(period)
        if truncated.drop_nulls().n_unique() <= _MAX_PERIODS:
            break
    return truncated.dt.strftime(_PERIOD_FORMATS[period])


def _bin_numbers(numbers: pl.Series) -> pl.Series:
    """Bin into quintiles if there are more than `_MAX_GROUPS` distinct numbers."""

    def format_number(number: pl.Expr) -> pl.Expr:
        return number.cast(pl.String).str.strip_suffix(".0")

    value = pl.col("value")
    if numbers.n_unique() <= _MAX_GROUPS:
        return numbers.to_frame("value").select(format_number(value)).to_series()
    quintile = (value.rank("min") - 1) * 5 // value.count()
    interval = format_number(value.min()) + " to " + format_number(value.max())
    return numbers.to_frame("value").select(interval.over(quintile)).to_series()


def _normalize_categories(values: pl.Series) -> pl.Series:
    """Merge values that differ in case or surrounding whitespace, and pool the rarest ones."""
    if values.dtype.is_nested():
        raise InputError(
            t"{Argument('by', values.name)} contains lists or records. Use a column of scalars."
        )
    text = pl.col("text")
    frame = values.cast(pl.String).str.strip_chars().replace("", None).to_frame("text")
    frame = frame.select(text.first().over(text.str.to_lowercase()))
    counts = frame.drop_nulls().group_by("text").len().sort("len", "text", descending=[True, False])
    if len(counts) <= _MAX_GROUPS:
        return frame.to_series()
    is_kept = text.is_in(counts["text"].head(_MAX_GROUPS - 1).to_list()) | text.is_null()
    return frame.select(pl.when(is_kept).then(text).otherwise(pl.lit("(other)"))).to_series()
