"""The arrays of a clustering run, from which its result can be rebuilt without refitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import polars as pl

from bitsift.documents.bottleneck.permutation_test import PermutationTest


class _SavedPermutationTest(TypedDict):
    observed_bits: float
    shuffled_bits: float
    p_value: float
    shuffled_deviation_bits: float


class _SavedLevel(TypedDict):
    labels: np.ndarray
    names: Sequence[str]
    runs: np.ndarray
    is_nested: bool


class SavedFitState(TypedDict):
    """The saved form of `FitState`, in findings.zip."""

    levels: list[_SavedLevel]
    selected_level: int
    root_level: int
    subcluster_level: int | None
    margins: np.ndarray
    is_outlier: np.ndarray
    weights: np.ndarray
    repeats: np.ndarray
    word_labels: np.ndarray
    pool: np.ndarray
    points: np.ndarray
    curve: dict[str, list[float]] | None
    chance: _SavedPermutationTest
    n_apart: int
    encoder_warning: str


@dataclass(frozen=True)
class FittedLevel:
    """One level of themes.

    Attributes
    ----------
    labels
        The theme of each document, or -1. Themes are numbered by descending size.
    resample_labels
        The labels of the resampled documents under each refit.
    names
        The default name of each theme. If empty, the names are lists of top words.
    is_nested
        Whether the level belongs to the hierarchy, whose levels refine one another.
    """

    labels: np.ndarray
    resample_labels: np.ndarray
    names: tuple[str, ...] = ()
    is_nested: bool = True


@dataclass(frozen=True, kw_only=True)
class FitState:
    """The arrays of a clustering run. Labels refer to the fitted clusters, before any merging.

    Attributes
    ----------
    levels
        The levels, coarse to fine.
    selected_level, root_level, subcluster_level
        The indices of the level that gives the labels, of the one whose k was given or selected,
        and of the finest one if it is finer than the labels.
    margins
        Each document's margin over its second-best cluster, in bits.
    is_outlier
        Whether each document fits no theme.
    weights
        The sample weight of each document. It is 0 for a duplicate of an earlier one.
    copy_counts
        For the first occurrence of each document, its number of occurrences.
    word_labels
        The word cluster of each word, or -1.
    sample_indices
        The indices of the documents from which the resamples were drawn.
    layout
        The 2-D coordinates of the first of those documents.
    stability_curve
        The scores of each k, if k was selected automatically.
    permutation_test
        The test for cluster structure.
    n_reserved
        The number of clusters at each level that are each reserved for one repeated text.
    encoder_warning
        See `EncoderChoice.warning`.
    """

    levels: list[FittedLevel]
    selected_level: int
    root_level: int
    subcluster_level: int | None
    margins: np.ndarray
    is_outlier: np.ndarray
    weights: np.ndarray
    copy_counts: np.ndarray
    word_labels: np.ndarray
    sample_indices: np.ndarray
    layout: np.ndarray
    stability_curve: pl.DataFrame | None
    permutation_test: PermutationTest
    n_reserved: int
    encoder_warning: str

    @property
    def labels(self) -> np.ndarray:
        """The cluster of each document at the selected level, or -1."""
        return self.levels[self.selected_level].labels

    @property
    def k(self) -> int:
        """The number of clusters that was given or selected, without the reserved ones."""
        return int(self.levels[self.root_level].labels.max()) + 1 - self.n_reserved

    def to_state(self) -> SavedFitState:
        """Return the state that findings.zip stores."""
        curve, test = self.stability_curve, self.permutation_test
        return {
            "levels": [
                {
                    "labels": level.labels,
                    "names": level.names,
                    "runs": level.resample_labels,
                    "is_nested": level.is_nested,
                }
                for level in self.levels
            ],
            "selected_level": self.selected_level,
            "root_level": self.root_level,
            "subcluster_level": self.subcluster_level,
            "margins": self.margins,
            "is_outlier": self.is_outlier,
            "weights": self.weights,
            "repeats": self.copy_counts,
            "word_labels": self.word_labels,
            "pool": self.sample_indices,
            "points": self.layout,
            "curve": None if curve is None else curve.to_dict(as_series=False),
            "chance": {
                "observed_bits": test.observed_bits,
                "shuffled_bits": test.null_mean_bits,
                "p_value": test.p_value,
                "shuffled_deviation_bits": test.null_deviation_bits,
            },
            "n_apart": self.n_reserved,
            "encoder_warning": self.encoder_warning,
        }

    @classmethod
    def from_state(cls, state: SavedFitState) -> FitState:
        """Restore the output of `to_state`."""
        test = state["chance"]
        return cls(
            levels=[
                FittedLevel(
                    level["labels"], level["runs"], tuple(level["names"]), level["is_nested"]
                )
                for level in state["levels"]
            ],
            selected_level=state["selected_level"],
            root_level=state["root_level"],
            subcluster_level=state["subcluster_level"],
            margins=state["margins"],
            is_outlier=state["is_outlier"],
            weights=state["weights"],
            copy_counts=state["repeats"],
            word_labels=state["word_labels"],
            sample_indices=state["pool"],
            layout=state["points"],
            stability_curve=None if state["curve"] is None else pl.DataFrame(state["curve"]),
            permutation_test=PermutationTest(
                test["observed_bits"],
                test["shuffled_bits"],
                test["p_value"],
                test["shuffled_deviation_bits"],
            ),
            n_reserved=state["n_apart"],
            encoder_warning=state["encoder_warning"],
        )
