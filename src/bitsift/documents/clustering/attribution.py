"""The attribution of one document's assignment to its words and its embedding."""

import numpy as np
import polars as pl

from bitsift.documents.clustering.model import ClusterModel

_EMBEDDING_ROW_NAME = "(meaning)"


def attribute_assignment(
    model: ClusterModel, text: pl.Series, embeddings: np.ndarray | None, label: int
) -> pl.DataFrame:
    """Split the log-likelihood ratio of a document's cluster to the corpus among its features.

    Parameters
    ----------
    model
        The model.
    text, embeddings
        One document, and its embedding if the model was fitted on a user's own.
    label
        The document's cluster after merging.

    Returns
    -------
    DataFrame
        Each `word`, its `count` and its `bits`, largest first. The embedding is one further row.
    """
    counts, _ = model.vocabulary.count_terms(text)
    classifier, embedder, centred = model.classifier, model.embedder, None
    if embedder and (embeddings is not None or embedder.function or embedder.identity.name):
        source = model.load_embedding_source(text, None, embeddings, n_jobs=1)
        centred = embedder.embed_exactly(source, np.array([0])) if source and label >= 0 else None
    row, _ = classifier.space.build_rows(counts, centred)
    log_ratios = classifier.sum_masses(model.merge_labels(classifier.leaf_labels)).log_ratios[label]
    bits = row.data / row.data.sum() * log_ratios[row.indices] / np.log(2)
    is_word = row.indices < classifier.word_count
    columns = row.indices[is_word]
    table = pl.DataFrame(
        {
            "word": model.vocabulary.words.gather(columns),
            "count": counts.toarray()[0, columns],
            "bits": bits[is_word],
        }
    )
    if not is_word.all():
        embedding_row = [(_EMBEDDING_ROW_NAME, 1, float(bits[~is_word].sum()))]
        table = table.vstack(pl.DataFrame(embedding_row, table.schema, orient="row"))
    return table.sort("bits", descending=True, maintain_order=True)
