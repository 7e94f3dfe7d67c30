"""The kernel of `nmf`, which updates one factor while the other is fixed.

Rows are processed in tiles. A tile is transposed, so that each topic's weights are contiguous and
every SIMD lane runs the same computation on a different row.
"""

import numpy as np

from bitsift.documents.core.count_matrix import CsrArrays
from bitsift.information.kernels import vector_kernel
from bitsift.information.simd_kernels import LANE_COUNT, clip_negative, load_vector, store_vector

_TILE_ROWS = 4 * LANE_COUNT
_MIN_SQUARED_NORM = 1e-12


@vector_kernel
def update_factor(
    matrix: CsrArrays,
    fixed: np.ndarray,
    fixed_gram: np.ndarray,
    factor: np.ndarray,
    spans: np.ndarray,
    n_sweeps: int,
    extrapolation: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Update `factor` in place, for the models whose column ranges are the ascending `spans`.

    Return its Gram matrix within each model, and each column's inner product with the same column
    of ``matrix @ fixed``.
    """
    n_rows, width = factor.shape
    gram, inner_products = np.zeros((width, width)), np.zeros(width)
    products, flat_factor = np.empty(width * _TILE_ROWS, np.float32), factor.ravel()
    target, tile = (
        np.empty(width * _TILE_ROWS, np.float32),
        np.empty(width * _TILE_ROWS, np.float32),
    )
    previous = np.empty(width * _TILE_ROWS, np.float32)
    for first_row in range(0, n_rows, _TILE_ROWS):
        tile_rows, next_column = min(_TILE_ROWS, n_rows - first_row), 0
        rows = flat_factor[first_row * width :]
        for model in range(len(spans)):
            start, stop = spans[model, 0], spans[model, 1]
            for column in range(max(next_column, start - start % LANE_COUNT), stop, LANE_COUNT):
                _multiply_rows(matrix, first_row, tile_rows, fixed, column, products)
                next_column = column + LANE_COUNT
            _transpose_tile(products, tile_rows, width, start, stop, target)
            _transpose_tile(rows, tile_rows, width, start, stop, tile)
            for offset in range(0, (stop - start) * _TILE_ROWS, LANE_COUNT):
                store_vector(previous, offset, load_vector(tile, offset))
            for _ in range(n_sweeps):
                _sweep_topics(target, fixed_gram, start, stop, tile)
            for offset in range(0, (stop - start) * _TILE_ROWS, LANE_COUNT):
                updated = load_vector(tile, offset)
                store_vector(
                    tile,
                    offset,
                    clip_negative(
                        updated + (updated - load_vector(previous, offset)) * extrapolation
                    ),
                )
            for topic in range(stop - start):
                inner_products[start + topic] += _compute_dot_product(tile, topic, target, topic)
                for other in range(topic + 1):
                    total = gram[start + topic, start + other] + _compute_dot_product(
                        tile, topic, tile, other
                    )
                    gram[start + topic, start + other] = gram[start + other, start + topic] = total
                for i in range(tile_rows):
                    rows[np.uint64(i * width + start + topic)] = tile[
                        np.uint64(topic * _TILE_ROWS + i)
                    ]
    return gram, inner_products


@vector_kernel
def _multiply_rows(
    matrix: CsrArrays,
    first_row: int,
    tile_rows: int,
    fixed: np.ndarray,
    column: int,
    out: np.ndarray,
) -> None:
    """Multiply `tile_rows` sparse rows by `LANE_COUNT` columns of `fixed`."""
    indptr, indices, values = matrix
    width, flat = fixed.shape[1], fixed.ravel()
    zero = load_vector(flat, 0) * 0.0
    for i in range(tile_rows):
        start, stop = indptr[first_row + i], indptr[first_row + i + 1]
        # Two accumulators shorten the dependency chain of the additions.
        even = odd = zero
        for entry in range(start + 1, stop, 2):
            left, right = np.uint64(entry - 1), np.uint64(entry)
            even = even + load_vector(flat, indices[left] * width + column) * values[left]
            odd = odd + load_vector(flat, indices[right] * width + column) * values[right]
        if (stop - start) % 2:
            even = even + load_vector(flat, indices[stop - 1] * width + column) * values[stop - 1]
        store_vector(out, i * width + column, even + odd)


@vector_kernel
def _transpose_tile(
    rows: np.ndarray, tile_rows: int, width: int, start: int, stop: int, tile: np.ndarray
) -> None:
    """Transpose a column range of `tile_rows` rows into `tile`, and pad it with zeros."""
    for topic in range(stop - start):
        for i in range(tile_rows):
            tile[np.uint64(topic * _TILE_ROWS + i)] = rows[np.uint64(i * width + start + topic)]
        for i in range(tile_rows, _TILE_ROWS):
            tile[np.uint64(topic * _TILE_ROWS + i)] = 0


@vector_kernel
def _sweep_topics(
    target: np.ndarray, gram: np.ndarray, start: int, stop: int, tile: np.ndarray
) -> None:
    """Run one coordinate-descent sweep: fit each topic of a model to the residual of the others."""
    for topic in range(stop - start):
        row, topic_offset = np.uint64(start + topic), topic * _TILE_ROWS
        # A topic that is zero in the fixed factor keeps its weights, so that it can recover.
        if gram[row, row] <= _MIN_SQUARED_NORM:
            continue
        residual_0, residual_1 = (
            load_vector(target, topic_offset),
            load_vector(target, topic_offset + LANE_COUNT),
        )
        residual_2, residual_3 = (
            load_vector(target, topic_offset + 2 * LANE_COUNT),
            load_vector(target, topic_offset + 3 * LANE_COUNT),
        )
        for other in range(stop - start):
            if other != topic:
                coefficient, offset = gram[row, np.uint64(start + other)], other * _TILE_ROWS
                residual_0, residual_1 = (
                    residual_0 - load_vector(tile, offset) * coefficient,
                    residual_1 - load_vector(tile, offset + LANE_COUNT) * coefficient,
                )
                residual_2 = residual_2 - load_vector(tile, offset + 2 * LANE_COUNT) * coefficient
                residual_3 = residual_3 - load_vector(tile, offset + 3 * LANE_COUNT) * coefficient
        scale = 1 / gram[row, row]
        store_vector(tile, topic_offset, clip_negative(residual_0 * scale))
        store_vector(tile, topic_offset + LANE_COUNT, clip_negative(residual_1 * scale))
        store_vector(tile, topic_offset + 2 * LANE_COUNT, clip_negative(residual_2 * scale))
        store_vector(tile, topic_offset + 3 * LANE_COUNT, clip_negative(residual_3 * scale))


@vector_kernel
def _compute_dot_product(tile: np.ndarray, topic: int, other_tile: np.ndarray, other: int) -> float:
    total = np.float32(0)
    for i in range(_TILE_ROWS):
        total += (
            tile[np.uint64(topic * _TILE_ROWS + i)] * other_tile[np.uint64(other * _TILE_ROWS + i)]
        )
    return float(total)
