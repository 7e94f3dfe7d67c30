"""Synthetic documents with planted topics."""

import numpy as np


def make_planted_texts(n_topics, n_per_topic=40):
    """Return texts of Zipf-distributed common and topic-specific words, and the topic of each."""
    rng = np.random.default_rng(n_topics)
    zipf = 1 / np.arange(1, 41)
    labels = np.arange(n_topics * n_per_topic) % n_topics
    texts = []
    for label in labels:
        specific, common = rng.choice(40, (2, 25), p=zipf / zipf.sum())
        words = [f"theme{label:02}word{word}" for word in specific] + [
            f"common{word}" for word in common[:15]
        ]
        texts.append(" ".join(rng.permutation(words)))
    return texts, labels
