import numpy as np
import polars as pl
import pytest

from bitsift.documents.clustering.keywords import KeywordExtractor
from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermSettings
from tests.documents.corpora import NOISE_WORDS


def find_top_words(texts, labels, n_words):
    term_counts = count_terms(pl.Series(texts), TermSettings(stem=True))
    return KeywordExtractor(term_counts, np.ones(len(texts))).find_top_words(labels, n_words)


@pytest.mark.parametrize("length", [1000, 5000, 50_000])
def test_long_documents_have_full_lists_of_top_words(length):
    rng, labels = np.random.default_rng(0), np.arange(12) % 3
    words, topics = np.array(NOISE_WORDS[:60]), np.arange(60) // 15
    weights = np.where(topics == labels[:, None], 5, 1)
    texts = [" ".join(rng.choice(words, length, p=row / row.sum())) for row in weights]
    for cluster, top_words in enumerate(find_top_words(texts, labels, 12)):
        assert len(top_words) == 12
        assert all(set(keyword.split()) & set(words[topics == cluster]) for keyword in top_words)


def test_phrase_is_displayed_in_its_own_inflection():
    texts = [f"United States {', '.join(NOISE_WORDS[i : i + 4])}" for i in range(4)]
    texts += [
        f"unit, state, {word}, " * 2 + " ".join(NOISE_WORDS[50:99]) for word in NOISE_WORDS[20:24]
    ]
    assert "united states" in find_top_words(texts, np.repeat([0, 1], 4), 12)[0]


def test_emoji_are_top_words():
    top_words = find_top_words(["🍕🍔", "🍔🍕🍕", "⚽🏀", "🏀⚽⚽"], np.array([0, 0, 1, 1]), 5)
    assert top_words == [["🍕", "🍔"], ["⚽", "🏀"]]
