"""Embedding of a training sample within a budget of transformer tokens."""

from dataclasses import dataclass

import numpy as np

from bitsift.data.progress import report_progress
from bitsift.documents.encoders.sources import (
    EmbeddingSource,
    TransformerSource,
    count_tokens,
    normalize_embeddings,
)
from bitsift.documents.encoders.student import LinearStudent

#: A corpus of up to twice this many tokens is encoded completely. Of a larger one, this many
#: train the student, and up to as many again go to the documents on which it is least certain.
TOKEN_BUDGET = 90_000
_MIN_STUDENT_DOCUMENTS, _MAX_STUDENT_DOCUMENTS = 1000, 6000
_MAX_REENCODED_FRACTION = 0.3


@dataclass(frozen=True)
class SampleEmbeddings:
    """The embeddings of a training sample.

    Attributes
    ----------
    vectors
        Unit-length embeddings. The first `exact_count` come from the source, and the others from
        `student`.
    exact_count, student
        The student is None if all embeddings are exact.
    reencoded_fraction
        The fraction of the corpus that the budget allows the transformer to encode afterwards.
    """

    vectors: np.ndarray
    exact_count: int
    student: LinearStudent | None = None
    reencoded_fraction: float = 0.0


def embed_sample(
    source: EmbeddingSource, indices: np.ndarray, corpus_size: int
) -> SampleEmbeddings:
    """Embed a sample of documents, with a distilled student if the corpus exceeds the budget.

    Parameters
    ----------
    source
        The source of embeddings.
    indices
        The documents of the sample, in random order.
    corpus_size
        The number of distinct documents in the corpus.

    Returns
    -------
    SampleEmbeddings
    """
    if isinstance(source, TransformerSource):
        documents = source.tokenize_documents(indices)
        budget_documents = TOKEN_BUDGET / count_tokens(documents).mean()
        exact_count = int(np.clip(budget_documents, _MIN_STUDENT_DOCUMENTS, _MAX_STUDENT_DOCUMENTS))
        if corpus_size > 2 * max(exact_count, budget_documents):
            exact = normalize_embeddings(source.embed_documents(indices[:exact_count]))
            report_progress("Distilling the encoder")
            token_embeddings = source.transformer.token_embeddings
            student = LinearStudent.fit(documents[:exact_count], exact, token_embeddings)
            approximate = student.predict(documents[exact_count:], token_embeddings)
            vectors = np.vstack([exact, normalize_embeddings(approximate)])
            fraction = min(_MAX_REENCODED_FRACTION, budget_documents / corpus_size)
            return SampleEmbeddings(vectors, exact_count, student, fraction)
    return SampleEmbeddings(normalize_embeddings(source.embed_documents(indices)), len(indices))
