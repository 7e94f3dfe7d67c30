"""``bitsift trees``."""

from pathlib import Path
from typing import Literal

from bitsift.cli.options import DEFAULT_RUN_OPTIONS, Flag, RunOptions
from bitsift.cli.runner import check_input, run_analysis
lazy from bitsift.examples.trees import make_example_trees
lazy from bitsift.readers.trees.dispatch import read_trees
lazy from bitsift.trees.profile import profile_trees
lazy from bitsift.trees.result import TreeProfile

NullModel = Literal[
    "tree-shuffle",
    "node-shuffle",
    "uniform",
    "independent-bootstrap",
    "pooled-bootstrap",
    "within-level",
]


def run_trees(
    *inputs: Path,
    null: NullModel = "tree-shuffle",
    resamples: int = 1000,
    axis: Literal["level", "height", "length"] = "level",
    weighted: Flag = False,
    label: str | None = None,
    keep_wrapper: Flag = False,
    encoding: str | None = None,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Measure the mutual information between each tree level and the root label.

    Parameters
    ----------
    inputs
        Files or directories of bracketed trees, CoNLL-U or nested JSON.
    null
        The null model of the p-values, null bands and divergences.
    resamples
        The number of resamples from the null model.
    axis
        Group the nodes by level below the root, height above the leaves, or length in words.
    weighted
        Multiply each level's measures by its fraction of the non-root nodes.
    label
        The CoNLL-U column (UPOS by default) or the JSON key of the labels.
    keep_wrapper
        Keep an outer bracket such as (ROOT ...) as the root.
    encoding
        The text encoding of the files, such as cp1252, if detection fails.
    """
    check_input(inputs, run)

    def compute_result() -> TreeProfile:
        if run.example:
            trees = make_example_trees()
        else:
            trees = read_trees(inputs, label=label, encoding=encoding)
        return profile_trees(
            trees,
            null=null,
            resamples=resamples,
            axis=axis,
            weighted=weighted,
            keep_wrapper=keep_wrapper,
            random_state=run.seed,
            n_jobs=run.jobs,
        )

    run_analysis("trees", run, compute_result, *inputs)
