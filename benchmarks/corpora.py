"""The public corpora, and the mixtures and permutations that the benchmarks derive from them."""

from functools import cache

import numpy as np
import polars as pl
lazy from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.harness import get_data_path
lazy from bitsift.documents.encoders.selection import ENGLISH_ENCODER
lazy from bitsift.documents.encoders.transformer import load_transformer

CORPUS_NAMES = ("newsgroups", "bbc_news", "bbc_sport", "reuters_r8", "stackoverflow", "german_news")
#: A mixture takes at most one newsgroup from each family, so that its groups are unrelated.
NEWSGROUP_FAMILIES = (
    ("alt.atheism", "soc.religion.christian"),
    ("comp.graphics", "comp.windows.x", "comp.sys.mac.hardware", "sci.electronics"),
    ("misc.forsale",),
    ("rec.autos", "rec.motorcycles"),
    ("rec.sport.baseball", "rec.sport.hockey"),
    ("sci.crypt",),
    ("sci.med",),
    ("sci.space",),
    ("talk.politics.guns", "talk.politics.mideast"),
)


def get_corpus_path(name):
    return get_data_path(f"documents/{name}.jsonl.gz")


@cache
def load_corpus(name):
    return pl.read_ndjson(get_corpus_path(name)).select("text", "label")


@cache
def build_cached_encoder(name):
    """Encode a corpus once, and return a function that looks up the embeddings of its texts."""
    texts, transformer = load_corpus(name)["text"].to_list(), load_transformer(*ENGLISH_ENCODER)
    embeddings = transformer.encode_tokens(transformer.tokenize(texts), -1)
    by_text = dict(zip(texts, embeddings, strict=True))
    return lambda batch: [by_text[text] for text in batch]


def get_sample_encoder(name):
    """Return the `encoder` for many samples of a corpus: the default's choice, without its cost."""
    return build_cached_encoder(name) if name == "stackoverflow" else "none"


def count_peer_terms(name):
    """Count words as in the documentation of IBM's sib-clustering."""
    stop_words = None if name == "german_news" else "english"
    counter = CountVectorizer(stop_words=stop_words, min_df=2, max_df=0.5, max_features=10_000)
    return counter.fit_transform(load_corpus(name)["text"])


def sample_by_label(name, sizes, rng):
    """Sample documents without replacement. `sizes` maps each label to its sample size."""
    samples = []
    for label, size in sizes.items():
        rows = load_corpus(name).filter(label=label)
        samples.append(rows[rng.permutation(len(rows))[:size]])
    return pl.concat(samples)


def sample_unrelated_groups(k, rng):
    return [
        str(rng.choice(NEWSGROUP_FAMILIES[i])) for i in rng.permutation(len(NEWSGROUP_FAMILIES))[:k]
    ]


def shuffle_words(texts, rng):
    """Permute the words among the texts, preserving each text's length."""
    words = texts.str.extract_all(r"\S+")
    tokens = words.explode().drop_nulls()
    documents = np.repeat(np.arange(len(texts)), words.list.len().to_numpy())
    shuffled = pl.DataFrame(
        {"document": documents, "word": tokens.gather(rng.permutation(len(tokens)))}
    )
    return shuffled.group_by("document", maintain_order=True).agg(pl.col("word").str.join(" "))[
        "word"
    ]
