"""Assignment of a whole corpus, in blocks. A student encoder is used where the model has one."""

import numpy as np
from scipy import sparse

from bitsift.data.progress import report_progress
from bitsift.documents.encoders.embedder import Embedder
from bitsift.documents.encoders.sources import EmbeddingSource
from bitsift.documents.hierarchy.classifier import Assignment, ThemeClassifier
from bitsift.resampling import parallel_map

_BLOCK_ROWS = 5000


def assign_corpus(
    classifier: ThemeClassifier,
    counts: sparse.csr_array,
    unknown_counts: np.ndarray,
    embedder: Embedder | None,
    source: EmbeddingSource | None,
    n_jobs: int | None,
) -> Assignment:
    """Assign every document. Each assignment is independent of the other documents.

    Parameters
    ----------
    classifier
        The fitted themes.
    counts, unknown_counts
        See `ThemeClassifier.assign`.
    embedder, source
        The model's embedder and a source over the same documents, or None for words alone.
    n_jobs
        The number of threads.

    Returns
    -------
    Assignment
    """
    blocks = _split_blocks(np.arange(counts.shape[0]))
    shared = classifier, counts, unknown_counts, embedder, source
    if embedder is not None and source is not None and embedder.student is None:
        # Encoding uses all threads itself, and a user's function need not be thread-safe.
        outputs = []
        for index, block in enumerate(blocks):
            report_progress("Assigning", index, len(blocks))
            outputs.append(_assign_block(*shared, block))
        return _concatenate(outputs)
    outputs = parallel_map(
        _assign_block, blocks, shared=shared, n_jobs=n_jobs, label="Assigning", local=True
    )
    assignment = _concatenate(outputs)
    if embedder is not None and source is not None:
        is_uncertain = (assignment.leaves >= 0) & (assignment.margins < embedder.student_min_margin)
        for block in _split_blocks(np.flatnonzero(is_uncertain)):
            embeddings = embedder.embed_exactly(source, block)
            exact = classifier.assign(counts[block], unknown_counts[block], embeddings)
            for values, exact_values in zip(assignment, exact, strict=True):
                values[block] = exact_values
    return assignment


def _split_blocks(indices: np.ndarray) -> list[np.ndarray]:
    return np.split(indices, range(_BLOCK_ROWS, len(indices), _BLOCK_ROWS))


def _concatenate(blocks: list[Assignment]) -> Assignment:
    return Assignment(*map(np.concatenate, zip(*blocks, strict=True)))


def _assign_block(
    classifier: ThemeClassifier,
    counts: sparse.csr_array,
    unknown_counts: np.ndarray,
    embedder: Embedder | None,
    source: EmbeddingSource | None,
    block: np.ndarray,
) -> Assignment:
    embeddings = embedder.embed_quickly(source, block) if embedder and source else None
    return classifier.assign(counts[block], unknown_counts[block], embeddings)
