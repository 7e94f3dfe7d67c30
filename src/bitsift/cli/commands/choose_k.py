"""``bitsift choose-k``."""

from pathlib import Path

from bitsift.cli.options import DEFAULT_RUN_OPTIONS, Flag, RunOptions, split_names
from bitsift.cli.read_options import DEFAULT_READ_OPTIONS, ReadOptions, RepeatableOption
from bitsift.cli.runner import check_input, run_analysis
from bitsift.data.errors import InputError
lazy from bitsift.data.result import Result
lazy from bitsift.examples.points import generate_lake_table
lazy from bitsift.readers.table import read_table
lazy from bitsift.stability.selection.api import choose_k


def run_choose_k(
    table: Path | None = None,
    /,
    *,
    max_k: int | None = None,
    algorithm: str | None = None,
    criterion: str = "stable-bits",
    resamples: int = 20,
    indices: Flag = False,
    columns: RepeatableOption = None,
    exclude: RepeatableOption = None,
    truth: str | None = None,
    standardize: bool | None = None,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Find how many clusters a numeric table holds, if any.

    Parameters
    ----------
    table
        A table with one row per sample. Identifier and text columns are excluded.
    max_k
        The largest number of clusters to fit. By default the range widens automatically.
    algorithm
        kmeans, ellipsoids, gaussian-mixture, ward, average, single or spectral. By default, the
        better of the first two, unless the clusters are rings or crescents.
    criterion
        stable-bits, or a published criterion: resampling, prediction-strength, lange, jaccard,
        ari-ch, silhouette, calinski-harabasz, davies-bouldin or dunn.
    resamples
        The number of resamples for each k that can still attain the best score.
    indices
        Also compute the silhouette, Calinski-Harabasz, Davies-Bouldin and Dunn indices of each k,
        and the prediction strength and Lange's instability of the best values.
    columns
        The columns to use, separated by commas.
    exclude
        The columns to exclude, separated by commas.
    truth
        A column of ground-truth labels, used only to score the result.
    standardize
        Whether to scale every column to unit variance. By default both are compared.
    """
    check_input(table, run)

    def compute_result() -> Result:
        included, excluded = split_names(columns), split_names(exclude)
        truth_column = truth
        if table is None:
            data, truth_column = generate_lake_table(), truth or "kind"
        else:
            data = read_table(
                table, time=False, use=included, ignore=excluded, **reading.to_keywords()
            )
        try:
            return choose_k(
                algorithm,
                data,
                max_k=max_k,
                criterion=criterion,
                resamples=resamples,
                indices=indices,
                standardize=standardize,
                columns=included,
                exclude=excluded,
                truth=truth_column,
                random_state=run.seed,
                n_jobs=run.jobs,
            )
        except InputError as error:
            raise error.rename_parameters(estimator="algorithm") from None

    run_analysis("choose-k", run, compute_result, table)
