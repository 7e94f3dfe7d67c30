"""The forest of themes, and a bounded sample of their documents, from which names are taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
import polars as pl

from bitsift.data.text_store import gather_cells
from bitsift.documents.core.count_matrix import compute_duplicate_threshold

#: The sample has about this many documents, and at least `_MIN_LEAF_DOCUMENTS` of each leaf.
_SAMPLE_DOCUMENTS, _MIN_LEAF_DOCUMENTS = 5000, 12
#: Texts are truncated to about this many characters in all, within the bounds for each text.
_SAMPLE_CHARACTERS, _TEXT_LENGTH_BOUNDS = 700_000, (300, 5000)
_REPEATS_PER_LEAF = 30


@dataclass(frozen=True)
class ThemeForest:
    """The themes of all levels, numbered consecutively from the coarsest level to the finest.

    Attributes
    ----------
    offsets
        The index of each level's first theme, followed by the theme count.
    parents, sizes
        For each theme, the index of its parent or -1, and its number of documents.
    leaves
        For each document, the index of its finest theme, or -1.
    contains
        ``contains[i, j]`` is True if theme j is theme i or one of its descendants.
    """

    offsets: np.ndarray
    parents: np.ndarray
    sizes: np.ndarray
    leaves: np.ndarray
    contains: np.ndarray

    def __len__(self) -> int:
        return len(self.parents)

    @classmethod
    def from_labels(
        cls, level_labels: Sequence[np.ndarray], theme_counts: Sequence[int]
    ) -> ThemeForest:
        """Build the forest from nested labels, given the number of themes in each level."""
        offsets = np.cumsum([0, *theme_counts])
        parents, sizes = np.full(offsets[-1], -1), np.zeros(offsets[-1], np.int64)
        leaves = np.full(len(level_labels[0]), -1, np.int32)
        for labels, offset in zip(level_labels, offsets, strict=False):
            is_labeled = labels >= 0
            themes = labels[is_labeled] + offset
            parents[themes] = leaves[is_labeled]
            leaves[is_labeled] = themes
            sizes += np.bincount(themes, minlength=len(sizes))
        contains = np.eye(len(parents), dtype=np.bool_)
        for theme in np.flatnonzero(parents >= 0)[::-1]:
            contains[parents[theme]] |= contains[theme]
        return cls(offsets, parents, sizes, leaves, contains)

    def get_levels(self) -> list[range]:
        """Return the theme indices of each level."""
        return list(starmap(range, pairwise(self.offsets.tolist())))

    def get_level(self, theme: int) -> int:
        """Return the index of the theme's level."""
        return int(np.searchsorted(self.offsets, theme, side="right")) - 1

    def is_only_child(self, theme: int) -> bool:
        """Check whether the theme has a parent and no sibling."""
        return bool(self.parents[theme] >= 0 and (self.parents == self.parents[theme]).sum() == 1)

    def get_parts(self, theme: int) -> np.ndarray:
        """Return the first descendants into which the theme splits, or else one descendant."""
        parts = np.array([theme])
        while len(parts) == 1 and len(children := np.flatnonzero(self.parents == parts[0])):
            parts = children
        return parts

    def get_siblings(self, theme: int) -> np.ndarray:
        """Return the other themes of the level that have the same parent."""
        level = self.get_level(theme)
        themes = np.arange(self.offsets[level], self.offsets[level + 1])
        siblings: np.ndarray = themes[
            (self.parents[themes] == self.parents[theme]) & (themes != theme)
        ]
        return siblings


@dataclass(frozen=True)
class ThemeSample:
    """Distinct documents, sampled from each leaf of a `ThemeForest`.

    Attributes
    ----------
    documents, leaves
        The index and the leaf of each sampled document.
    masses
        The weight of the corpus that each one represents.
    is_frequent
        A mask of the texts that have very many copies.
    texts, is_truncated
        The start of each text, and a mask of those that may continue.
    """

    documents: np.ndarray
    leaves: np.ndarray
    masses: np.ndarray
    is_frequent: np.ndarray
    texts: pl.Series
    is_truncated: np.ndarray


def sample_themes(forest: ThemeForest, texts: pl.Series, weights: np.ndarray) -> ThemeSample:
    """Sample each leaf's distinct documents, and add the texts that have very many copies.

    Parameters
    ----------
    forest
        The themes.
    texts, weights
        The text and the weight of each document. The weight of a repeated text is 0.

    Returns
    -------
    ThemeSample
    """
    leaves = np.where(weights > 0, forest.leaves, -1)
    sizes = np.bincount(leaves[leaves >= 0], minlength=len(forest))
    quotas = np.maximum(_MIN_LEAF_DOCUMENTS, _SAMPLE_DOCUMENTS * sizes / max(1, int(sizes.sum())))
    documents, scales = _sample_by_leaf(leaves, np.ceil(quotas).astype(int))
    frequent, copy_counts = _find_frequent_texts(forest, texts, weights)
    # The square root lets a frequent text name its own theme without dominating the ancestors.
    masses = np.concatenate([np.sqrt(copy_counts), scales * weights[documents]])
    documents = np.concatenate([frequent, documents])
    cells = gather_cells(texts, documents, _TEXT_LENGTH_BOUNDS[1]).fill_null("")
    is_distinct = cells.is_first_distinct().to_numpy()
    is_frequent = np.arange(len(documents)) < len(frequent)
    documents, cells = documents[is_distinct], cells.filter(is_distinct)
    lengths = cells.str.len_chars().to_numpy().astype(np.int64)
    max_length = _TEXT_LENGTH_BOUNDS[1]
    while (
        max_length > _TEXT_LENGTH_BOUNDS[0]
        and np.minimum(lengths, max_length).sum() > _SAMPLE_CHARACTERS
    ):
        max_length = max_length * 9 // 10
    return ThemeSample(
        documents=documents,
        leaves=forest.leaves[documents],
        masses=masses[is_distinct],
        is_frequent=is_frequent[is_distinct],
        texts=cells.str.head(max_length),
        is_truncated=lengths >= max_length,
    )


def _sample_by_leaf(leaves: np.ndarray, quotas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced documents of each leaf, and how many documents each represents."""
    members = np.flatnonzero(leaves >= 0)
    members = members[np.argsort(leaves[members], kind="stable")]
    sizes = np.bincount(leaves[members], minlength=len(quotas))
    counts = np.minimum(sizes, quotas)
    scales = np.repeat(sizes / np.maximum(counts, 1), counts)
    ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    indices = np.repeat(np.cumsum(sizes) - sizes, counts) + (ranks * scales).astype(int)
    return members[indices], scales


def _find_frequent_texts(
    forest: ThemeForest, texts: pl.Series, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one document for each text with very many copies, and their estimated number."""
    leaves = np.where(weights > 0, -1, forest.leaves)
    documents, scales = _sample_by_leaf(leaves, np.full(len(forest), _REPEATS_PER_LEAF))
    cells = gather_cells(texts, documents, _TEXT_LENGTH_BOUNDS[1])
    frequent = (
        pl.DataFrame({"text": cells, "document": documents, "scale": scales})
        .group_by("text", maintain_order=True)
        .agg(pl.col("document").first(), count=pl.col("scale").sum() + 1, sampled=pl.len())
        .filter(pl.col("sampled") > 2, pl.col("count") >= compute_duplicate_threshold(len(texts)))
    )
    return frequent["document"].to_numpy(), frequent["count"].to_numpy()
