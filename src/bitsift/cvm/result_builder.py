"""Assembly of a `PatternResult`: pattern labels, expected triplet counts and notes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.cvm import theory
from bitsift.cvm.counting import TRIPLETS, UNITS
from bitsift.cvm.encoding.chains import Chains
from bitsift.cvm.estimates import build_frame
from bitsift.cvm.result import PatternResult, Preview
from bitsift.cvm.variables import DEGENERACY, TRIPLET_NAMES, compute_fractions, compute_variables
from bitsift.data.errors import Argument, InputError
from bitsift.data.result import SIGNIFICANCE_LEVEL
from bitsift.data.sequences import Sequences
lazy from bitsift.resampling import adjust_p_values


@dataclass(frozen=True, kw_only=True)
class EstimationOptions:
    """The options of `measure_patterns` that control estimation. `lattice` is None for chains."""

    ring: bool
    estimator: str
    interval: str
    lattice: str | None = None


def build_result(
    sequences: Sequences,
    chains: Chains,
    counts: np.ndarray,
    measures: pl.DataFrame,
    options: EstimationOptions,
    preview: Preview,
) -> PatternResult:
    """Build the result from `measures`, or raise `InputError` if h is undefined in every row."""
    if measures["h"].null_count() == len(measures):
        has_triplets = counts[TRIPLETS].any()
        cause = "only one of the two states" if has_triplets else "no three consecutive units"
        state_a, state_b = chains.state_descriptions
        raise InputError(
            t"h is undefined: in {sequences.source}, each sequence has {cause} (A: {state_a}; "
            t"B: {state_b}). Provide more data, or change {Argument('encode')}."
        )
    measures = _add_pattern_labels(measures).insert_column(0, sequences.get_names())
    notes = _build_notes(measures, counts, chains, options)
    return PatternResult(
        settings=_build_settings(chains, options),
        notes=(*sequences.guesses, *chains.notes, *notes),
        source=sequences.source,
        states=chains.state_descriptions,
        sequences=measures,
        triplets=_build_triplet_table(measures["h"].to_numpy(), counts, options),
        preview=preview,
    )


def _build_settings(chains: Chains, options: EstimationOptions) -> dict[str, str | bool | None]:
    """Return the ``settings`` object of result.json."""
    vowels = chains.alphabet.b_characters if chains.alphabet and chains.encode == "vowels" else None
    return {
        "encode": chains.encode,
        "vowels": vowels,
        "ring": options.ring,
        "estimator": options.estimator,
        "interval": options.interval,
        **({"lattice": options.lattice} if options.lattice else {}),
    }


def _add_pattern_labels(measures: pl.DataFrame) -> pl.DataFrame:
    """Add `p_adjusted` and `pattern`, which is "none" unless test and interval reject h = 1."""
    p_adjusted = measures["p_value"].to_numpy().copy()
    is_tested = ~np.isnan(p_adjusted)
    if is_tested.sum() > 1:
        p_adjusted[is_tested] = adjust_p_values(p_adjusted[is_tested], method="fdr")
    low, high = measures["h_interval"].to_numpy().T
    codes = (p_adjusted <= SIGNIFICANCE_LEVEL) * ((high < 1) + 2 * (low > 1)) + 3 * ~is_tested
    labels = pl.Series("pattern", ["none", "alternates", "clumps", None]).gather(codes)
    index = measures.get_column_index("p_value") + 1
    measures = measures.insert_column(index, pl.Series("p_adjusted", p_adjusted, nan_to_null=True))
    return measures.insert_column(index + 1, labels)


def _build_triplet_table(
    h: np.ndarray, counts: np.ndarray, options: EstimationOptions
) -> pl.DataFrame:
    """Sum the observed and expected triplet counts over the sequences with a defined h."""
    h, counts = h[~np.isnan(h)], counts[:, ~np.isnan(h)]
    x1, n_triplets = compute_variables(counts[UNITS])[0], counts[TRIPLETS].sum(axis=0)
    if options.lattice is None:
        model_x1 = x1 if options.estimator == "general" else np.full(len(h), 0.5)
        expected = theory.compute_chain_triplets(h, model_x1)
    elif theory.GRID_VALID_RANGE[0] < h[0] < theory.GRID_VALID_RANGE[1]:
        expected = theory.compute_grid_triplets(h[0], x1[0])[:, None]
    else:
        expected = np.full((8, 1), np.nan)
    fractions_by_column = {
        "observed": compute_fractions(counts[TRIPLETS]),
        "expected": expected,
        "expected_without_interaction": theory.compute_chain_triplets(np.ones(len(h)), x1),
    }
    columns = {
        name: compute_variables((fractions * n_triplets).sum(axis=1))
        * n_triplets.sum()
        * DEGENERACY
        for name, fractions in fractions_by_column.items()
    }
    columns["observed"] = columns["observed"].round().astype(np.int64)
    return build_frame(columns).insert_column(0, pl.Series("triplet", TRIPLET_NAMES))


def _build_notes(
    measures: pl.DataFrame, counts: np.ndarray, chains: Chains, options: EstimationOptions
) -> list[str]:
    """Report gaps, undefined estimates and violated model assumptions."""
    notes = []
    n_gaps = len(chains.states) - counts[UNITS].sum()
    if n_gaps and not (chains.alphabet and chains.alphabet.word_breaks):
        notes.append(f"Gaps, which no pattern crosses: {n_gaps:,}.")
    if n_undefined := measures["h"].null_count():
        notes.append(f"Sequences without an h, as too short or all in one state: {n_undefined:,}.")
    x1 = compute_variables(counts[UNITS].sum(axis=1))[0]
    if options.estimator != "general" and abs(x1 - 0.5) > 0.02:
        notes.append(
            f"This estimator assumes equal shares, and A has {x1:.0%}. It takes the imbalance "
            "for clumping; the estimator 'general' does not."
        )
    low, high = theory.GRID_STABLE_RANGE
    if options.lattice and not low < measures["h"][0] < high:
        notes.append(
            f"h lies outside {low:.3f} to {high:.3f}, where the grid's equilibrium holds. Beyond, "
            "a grid orders itself, so take h as a description only."
        )
    return notes
