"""Validation of count tables, and their conversion to distributions in coordinate format."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import sparse

from bitsift.data.errors import Argument, InputError
from bitsift.data.types import MatrixLike

#: A dense array, or a sparse one without duplicate entries.
type CountTable = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Distribution:
    """The non-zero cells of a table: their indices along each axis, and their probabilities."""

    indices: tuple[np.ndarray, ...]
    probabilities: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def from_counts(cls, table: CountTable, total: float) -> Self:
        """Divide the non-zero cells of a validated table by `total`."""
        if isinstance(table, np.ndarray):
            indices = np.nonzero(table)
            return cls(indices, table[indices] / total, table.shape)
        entries = table.tocoo(copy=False)
        nonzero = slice(None) if entries.data.all() else entries.data != 0
        indices = tuple(axis[nonzero].astype(np.intp) for axis in entries.coords)
        probabilities = np.divide(entries.data[nonzero], total, dtype=np.float64)
        return cls(indices, probabilities, entries.shape)

    def compute_flat_indices(self) -> np.ndarray:
        """Compute the row-major index of each cell."""
        return np.asarray(np.ravel_multi_index(self.indices, self.shape))

    def compute_marginal(self, axis: int) -> np.ndarray:
        """Compute the marginal distribution of `axis`."""
        return np.bincount(self.indices[axis], self.probabilities, self.shape[axis])


def validate_counts(
    counts: MatrixLike, parameter: str = "counts", *, ndim: int | None = None
) -> tuple[CountTable, float]:
    """Validate the argument named `parameter`, and return it as a table with its total count."""
    # Duck typing avoids the import of scipy.sparse for dense input.
    if hasattr(counts, "tocoo") and hasattr(counts, "tocsr"):
        table = counts.tocsr() if np.ndim(counts) == 2 else counts.tocoo()  # type: ignore[arg-type]
        if not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()
        values = table.data
    else:
        table = values = np.atleast_1d(np.asarray(counts, dtype=np.float64))
    if ndim is not None and table.ndim != ndim:
        raise InputError(t"{Argument(parameter)} must have {ndim} dimensions, got {table.ndim}.")
    total = float(values.sum(dtype=np.float64))
    if not np.isfinite(total) or values.min(initial=0) < 0:
        raise InputError(t"{Argument(parameter)} must be finite and not negative.")
    if not total:
        raise InputError(t"{Argument(parameter)} has no counts, so it defines no distribution.")
    return table, total


def build_distribution(
    counts: MatrixLike, parameter: str = "counts", *, ndim: int | None = None
) -> Distribution:
    """Validate and normalize the argument named `parameter`."""
    return Distribution.from_counts(*validate_counts(counts, parameter, ndim=ndim))


def align_distributions(
    p: Distribution, q: Distribution
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the flat indices of the union of two supports, and both probabilities on it."""
    if p.shape != q.shape:
        raise InputError(
            t"{Argument('p')} and {Argument('q')} differ in shape: {p.shape} and {q.shape}."
        )
    flat_indices = np.concatenate([p.compute_flat_indices(), q.compute_flat_indices()])
    support, inverse = np.unique(flat_indices, return_inverse=True)
    p_size = len(p.probabilities)
    return (
        support,
        np.bincount(inverse[:p_size], p.probabilities, len(support)),
        np.bincount(inverse[p_size:], q.probabilities, len(support)),
    )
