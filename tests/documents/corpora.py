"""Synthetic corpora with planted topics."""

import itertools
import string
import zlib
from functools import cache

import numpy as np

TOPIC_WORDS = frozendict(
    billing="invoice refund payment charged receipt subscription price overdue tax discount",
    login="password login locked reset username token browser verification session captcha",
    delivery="parcel courier tracking warehouse damaged postcode driver pallet customs shipped",
    device="battery screen firmware charger overheating speaker bluetooth cable button sensor",
)
NOISE_WORDS = [
    "".join(letters) + "x" for letters in itertools.product(string.ascii_lowercase[:12], repeat=2)
]


def make_tickets(
    n_per_topic=60,
    topics=("billing", "login", "delivery"),
    seed=0,
    n_topic_words=7,
    n_noise_words=9,
):
    """Return texts that mix the words of one topic with noise words, and the topic of each."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(topics, n_per_topic))
    documents = (
        [
            *rng.choice(TOPIC_WORDS[label].split(), n_topic_words),
            *rng.choice(NOISE_WORDS, n_noise_words),
        ]
        for label in labels
    )
    return [" ".join(rng.permutation(words)) + "." for words in documents], labels


def shuffle_words(texts, seed=0):
    """Permute the words among the texts, preserving each text's length."""
    documents = [text.split() for text in texts]
    shuffled = iter(np.random.default_rng(seed).permutation(np.concatenate(documents)))
    return [" ".join(itertools.islice(shuffled, len(words))) for words in documents]


def make_planted_counts(n_per_topic, k, n_words=60, length=30, seed=0):
    """Return documents-by-words counts drawn from `k` multinomials, and the label of each row."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_words, 0.15), k)
    labels = np.repeat(np.arange(k), n_per_topic)
    return np.array([rng.multinomial(length, topics[label]) for label in labels]), labels


@cache
def get_word_vector(word):
    """Return a fixed random vector. Those of one topic's words are correlated."""
    topics = [topic.upper() for topic, words in TOPIC_WORDS.items() if word in words.split()]
    seeds = [zlib.crc32(key.encode()) for key in (word, *topics)]
    return sum(np.random.default_rng(seed).normal(size=24) for seed in seeds)


def embed_texts(texts):
    """Embed each text as the sum of its word vectors: an encoder that needs no weights."""
    documents = (text.lower().replace(".", " ").split() for text in texts)
    return np.array([sum(map(get_word_vector, words), np.zeros(24)) for words in documents])


def make_nested_texts(n_per_leaf=40, n_parents=3, n_children=3, seed=0):
    """Return texts with the words of a parent theme and of one child, and both labels."""
    rng = np.random.default_rng(seed)
    vocabularies = np.reshape(NOISE_WORDS, (-1, 8))
    leaves = rng.permutation(np.repeat(np.arange(n_parents * n_children), n_per_leaf))
    documents = (
        [
            *rng.choice(vocabularies[leaf // n_children], 6),
            *rng.choice(vocabularies[n_parents + leaf], 5),
        ]
        for leaf in leaves
    )
    return [" ".join(rng.permutation(words)) for words in documents], leaves // n_children, leaves
