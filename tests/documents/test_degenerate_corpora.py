"""Tiny and degenerate corpora give a consistent result or an `InputError`, and no warning."""

import numpy as np
import pytest

from bitsift import InputError, cluster_documents, load, save
from bitsift.documents.bottleneck.algorithms import ALGORITHMS
from tests.documents.corpora import NOISE_WORDS, embed_texts, make_tickets

TEXTS = make_tickets(20)[0]
CORPORA = frozendict(
    {f"{count}_documents": TEXTS[:count] for count in (1, 2, 5, 30)},
    copies=["refund my invoice"] * 60,
    two_texts=["refund my invoice", "reset my password"] * 40,
    copies_and_one=["refund my invoice"] * 60 + ["zebra"],
    one_word=["refund " * count for count in range(1, 25)],
    empty=["", None, " "],
    stop_words=["the of", "and the"] * 3,
    mostly_empty=[""] * 30 + TEXTS[:2],
    unique_words=NOISE_WORDS[:70],
    mostly_unique_words=[*NOISE_WORDS[:70], "refund invoice", "refund invoice tax"],
)
METHODS = frozendict(
    {algorithm: {"algorithm": algorithm, "encoder": "none"} for algorithm in ALGORITHMS},
    function={"encoder": embed_texts},
    constant={"encoder": lambda texts: np.ones((len(texts), 4))},
    transformer={},
)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("corpus", CORPORA)
def test_degenerate_corpus_gives_result_or_input_error(tmp_path, encoder_directory, corpus, method):
    texts, options = CORPORA[corpus], {"encoder": encoder_directory} | METHODS[method]
    for k in (None, len(texts) if corpus.endswith("_documents") else 2):
        try:
            result = cluster_documents(texts, k, n_init=2, n_jobs=1, **options)
        except InputError:
            assert not corpus.endswith("_documents")
            continue
        assert np.unique(result.labels[result.labels >= 0]).tolist() == list(range(result.k))
        assert result.k == (k or result.k)
        assert result.to_dict()["labels"] == result.labels.tolist()
        assert result.summary().startswith(f"{result.k} cluster")
        assert result.explain(-1)["bits"].is_finite().all()
        save(result.model, tmp_path / "model.bitsift")
        encoder = options["encoder"] if result.encoder else None
        predicted = load(tmp_path / "model.bitsift").predict(texts, encoder=encoder)
        assert np.array_equal(predicted < 0, result.labels < 0)
