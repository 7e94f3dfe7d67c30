"""A force-directed 2-D layout of the nearest-neighbour graph."""

import numpy as np

from bitsift.documents.graph.knn import build_neighbour_graph
from bitsift.information.kernels import kernel
from bitsift.resampling import limit_native_threads


def compute_layout(neighbours: np.ndarray, seed: int) -> np.ndarray:
    """Embed documents in a plane so that neighbours are close. Cluster labels are not used.

    Parameters
    ----------
    neighbours
        The output of `find_neighbours`.
    seed
        The random seed.

    Returns
    -------
    ndarray
        Two coordinates per document.
    """
    rng, n_rows = np.random.default_rng(seed), len(neighbours)
    points, graph = rng.normal(size=(n_rows, 2)), build_neighbour_graph(neighbours)
    # Spectral initialization: subspace iteration finds two leading non-constant eigenvectors.
    for _ in range(30):
        points = graph @ points
        points -= points.mean(axis=0)
        with limit_native_threads():
            points = np.linalg.qr(points)[0] if n_rows > 2 else points
    points = np.ascontiguousarray(points * 3 * np.sqrt(n_rows) + rng.normal(0, 0.1, (n_rows, 2)))
    negative_samples = rng.integers(n_rows, size=100_003)
    _optimize_layout(points, np.ascontiguousarray(neighbours[:, :8]), negative_samples, 80)
    return points


@kernel
def _optimize_layout(
    points: np.ndarray, neighbours: np.ndarray, negative_samples: np.ndarray, n_epochs: int
) -> None:
    """Attract each point to its neighbours and repel it from `negative_samples`, in place.

    The forces are those of a Cauchy kernel with negative sampling, as in LargeVis and UMAP.
    """
    cursor = 0
    for epoch in range(n_epochs):
        learning_rate = 1 - epoch / n_epochs
        for i in range(len(points)):
            for j in neighbours[i]:
                if j < 0:
                    break
                dx, dy = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
                attraction = learning_rate * 0.5 / (1 + dx * dx + dy * dy)
                points[j, 0] += attraction * dx
                points[j, 1] += attraction * dy
                x, y = points[i, 0] - attraction * dx, points[i, 1] - attraction * dy
                step_x, step_y = 0.0, 0.0
                for _ in range(3):
                    cursor = cursor + 1 if cursor + 1 < len(negative_samples) else 0
                    negative = negative_samples[cursor]
                    dx, dy = x - points[negative, 0], y - points[negative, 1]
                    squared_distance = dx * dx + dy * dy
                    repulsion = learning_rate / ((0.1 + squared_distance) * (1 + squared_distance))
                    step_x, step_y = step_x + repulsion * dx, step_y + repulsion * dy
                points[i, 0], points[i, 1] = x + step_x, y + step_y
