"""The themes of all levels of a `ClusterResult` as a tree, for the overview and the cards."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bitsift.documents.clustering.results import ClusterResult
from bitsift.reports.charts.base import CATEGORY_COLOURS
from bitsift.reports.charts.stability import STABILITY_BANDS

#: The initial number of rows of the overview, at most: down to the selected level, and beyond it.
_MAX_ROWS, _MAX_ROWS_WITH_SUBTHEMES = 90, 30
_COLUMN_COUNT = 3


@dataclass(eq=False)
class ThemeNode:
    """One theme.

    Attributes
    ----------
    level, label
        The index into `ClusterResult.hierarchy`, and the theme's label at that level.
    column
        The column of the document list that contains `label`. It is "cluster" at the selected
        level, and "subcluster" for the subclusters of format 1, which are not nested.
    name, size, stability
        The values of `ThemeLevel.clusters`. An unknown stability is NaN.
    children
        The themes into which it divides.
    """

    level: int
    label: int
    column: str
    name: str
    size: int
    stability: float
    children: list[ThemeNode] = field(default_factory=list)

    @property
    def band(self) -> str | None:
        """The name of the stability band, or None if the stability is unknown."""
        bands = (name for threshold, name, _ in STABILITY_BANDS if self.stability >= threshold)
        return next(bands, None)

    @property
    def colour(self) -> str:
        """The colour of a cluster on its card and on the map."""
        return CATEGORY_COLOURS[self.label % len(CATEGORY_COLOURS)]

    def iterate_nodes(self, max_level: float = np.inf) -> Iterator[ThemeNode]:
        """Yield this node and its descendants in preorder, without expanding at `max_level`."""
        yield self
        if self.level < max_level:
            for child in self.children:
                yield from child.iterate_nodes(max_level)

    def find_clusters(self) -> list[ThemeNode]:
        """Return the nodes of the selected level in this subtree."""
        return [node for node in self.iterate_nodes() if node.column == "cluster"]


@dataclass(frozen=True)
class ThemeTree:
    """The themes of a result. A theme and its only child have the same documents, and one node.

    Attributes
    ----------
    roots
        The nodes of the coarsest level.
    selected_level
        The index of the level that gives the labels.
    level_count
        The number of nested levels.
    """

    roots: list[ThemeNode]
    selected_level: int
    level_count: int

    @property
    def expanded_level(self) -> int:
        """The finest level that the overview shows initially."""
        for level in reversed(range(self.level_count)):
            limit = _MAX_ROWS_WITH_SUBTHEMES if level > self.selected_level else _MAX_ROWS
            if sum(self._count_rows(level)) <= limit:
                return level
        return 0

    def _count_rows(self, level: int) -> list[int]:
        return [len(list(root.iterate_nodes(level))) for root in self.roots]

    def split_roots(self) -> list[list[ThemeNode]]:
        """Split the roots, in order, into columns with similar numbers of visible rows."""
        row_counts = np.array(self._count_rows(self.expanded_level))
        midpoints = (row_counts.cumsum() - row_counts / 2) / row_counts.sum()
        indices = (midpoints * _COLUMN_COUNT).astype(int)
        return [[self.roots[i] for i in np.flatnonzero(indices == j)] for j in np.unique(indices)]

    def group_clusters(self) -> list[tuple[ThemeNode | None, list[ThemeNode]]]:
        """Group the clusters by their root. Those that are roots come last, under None."""
        groups: list[tuple[ThemeNode | None, list[ThemeNode]]] = [
            (root, root.find_clusters()) for root in self.roots if root.column != "cluster"
        ]
        ungrouped = [root for root in self.roots if root.column == "cluster"]
        return [*groups, (None, ungrouped)] if ungrouped else groups


def get_selected_level(result: ClusterResult) -> int:
    """Return the index of the level of `result.hierarchy` that gives `result.labels`."""
    return [level.k for level in result.hierarchy].index(result.k)


def get_level_column(level: int, selected_level: int) -> str:
    """Return the name of the column of the document list that has the labels of `level`."""
    return "cluster" if level == selected_level else f"level{level}"


def get_unnested_subclusters(result: ClusterResult) -> pl.DataFrame:
    """Return the subclusters if they are not a level of the hierarchy, as in format 1."""
    is_finest = get_selected_level(result) == len(result.hierarchy) - 1
    return result.subclusters if is_finest else result.subclusters.clear()


def build_theme_tree(result: ClusterResult) -> ThemeTree:
    """Link the themes of each level to their parents.

    Parameters
    ----------
    result
        Any clustering result.

    Returns
    -------
    ThemeTree
    """
    selected_level = get_selected_level(result)
    levels: list[list[ThemeNode]] = []
    for index, level in enumerate(result.hierarchy):
        column = get_level_column(index, selected_level)
        rows = level.clusters.select("cluster", "parent", "name", "size", "stability")
        levels.append([])
        for label, parent, name, size, stability in rows.iter_rows():
            levels[index].append(ThemeNode(index, label, column, name, size, stability))
            if index:
                levels[index - 1][parent].children.append(levels[index][-1])
    for row in get_unnested_subclusters(result).iter_rows(named=True):
        node = ThemeNode(
            len(levels), row["subcluster"], "subcluster", row["name"], row["size"], row["stability"]
        )
        levels[-1][row["cluster"]].children.append(node)
    return ThemeTree([_collapse_chains(root) for root in levels[0]], selected_level, len(levels))


def _collapse_chains(node: ThemeNode) -> ThemeNode:
    """Replace each chain of only children by its node of the selected level, or else its first."""
    node.children = [_collapse_chains(child) for child in node.children]
    if len(node.children) != 1:
        return node
    (child,) = node.children
    if child.column == "cluster":
        return child
    node.children = child.children
    return node
