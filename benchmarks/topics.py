"""`find_topics` against a loop over scikit-learn's NMF, and its selection of k.

python -m benchmarks.topics [speed | choice | noise | refit]
"""

import tempfile
import warnings
from functools import cache, partial

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import get_data_path, print_table, run_parts, time_call, time_command
from benchmarks.refit import print_refit, refit_settings
from bitsift import find_topics, read_corpus
from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermSettings
from bitsift.documents.features.tfidf import compute_tfidf
from bitsift.documents.topics.fitting import RESAMPLE_FRACTION, fit_topic_models
from bitsift.documents.topics.k_selection import (
    DEFAULT_CRITERION,
    INITIAL_MAX_K,
    find_next_range,
    select_topic_count,
)
from bitsift.resampling import draw_subsample, spawn_seeds
from bitsift.stability.selection.search_loop import search_over_k

KS, RESAMPLES = range(2, 11), 50
UNRELATED_NEWSGROUPS = (
    "comp.graphics",
    "misc.forsale",
    "rec.autos",
    "rec.sport.hockey",
    "sci.crypt",
    "sci.med",
    "sci.space",
    "soc.religion.christian",
    "talk.politics.mideast",
)
#: One value on each side of the current value of every field of `TopicCountCriterion`.
REFIT_GRID = frozendict(
    min_stable_score=(0.4, 0.6),
    score_tolerance=(0.03, 0.11),
    min_topic_tolerance=(0.03, 0.11),
    extension_margin=(0.06, 0.18),
)
#: The refit uses smaller corpora, fewer resamples and a lower limit on k than `find_topics`.
REFIT_CLASS_SIZE, REFIT_RESAMPLES, REFIT_MAX_K = 100, 15, 15


def load_corpus(name):
    return read_corpus(get_data_path(f"documents/{name}.jsonl.gz"), text="text", truth="label")


def fit_peer_resample(matrix, seed):
    sample = matrix[draw_subsample(matrix.shape[0], RESAMPLE_FRACTION, seed)]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [
            NMF(k, init="random", random_state=seed).fit(sample).reconstruction_err_ for k in KS
        ]


def benchmark_speed():
    """Time the same matrix, resamples and ranks. The peer runs in processes, on all cores."""
    table = []
    for name in ("bbc_sport", "bbc_news"):
        texts = load_corpus(name).texts
        find_topics(texts[:50], 2, resamples=2)
        counts = count_terms(texts, TermSettings(min_documents=max(2, len(texts) // 200))).counts
        matrix = compute_tfidf(counts)
        calls = (delayed(fit_peer_resample)(matrix, seed) for seed in spawn_seeds(0, RESAMPLES))
        peer_seconds, peer_errors = time_call(Parallel(-1), calls)
        fit_seconds, fits = time_call(
            fit_topic_models, matrix, KS, n_resamples=RESAMPLES, seed=0, n_jobs=-1
        )
        errors = [model.error for fit in fits.values() for model in fit.resamples]
        api_seconds, result = time_call(find_topics, texts, max_k=10)
        with tempfile.TemporaryDirectory() as output_directory:
            path = get_data_path(f"documents/{name}.jsonl.gz")
            command_seconds, megabytes = time_command(
                "topics", path, "--max-k", 10, "--out", output_directory, "--quiet"
            )
        table.append(
            {
                "Corpus": name,
                "scikit-learn s": round(peer_seconds, 1),
                "All 50 resamples s": round(fit_seconds, 1),
                "Ratio": f"{peer_seconds / fit_seconds:.0f}x",
                "Error over the peer's": f"{np.mean(errors) / np.mean(peer_errors):.5f}",
                "find_topics s": round(api_seconds, 1),
                "Command s": round(command_seconds, 1),
                "Command's ratio": f"{peer_seconds / command_seconds:.0f}x",
                "MB": round(megabytes),
                "k, screened / not": f"{result.k} / {select_topic_count(fits)}",
            }
        )
    print_table(table)


def benchmark_k_selection():
    """Select k on labelled corpora, and on mixtures of newsgroups from different hierarchies."""
    table = []
    for name in ("bbc_news", "bbc_sport", "german_news"):
        documents = load_corpus(name)
        result = find_topics(documents)
        table.append(
            {
                "Corpus": name,
                "Classes": documents.truth.n_unique(),
                "k": result.k,
                "AMI": result.truth.ami,
            }
        )
    news = load_corpus("newsgroups")
    posts = pl.DataFrame({"text": news.texts, "group": news.truth})
    for seed in range(10):
        groups = np.random.default_rng(seed).choice(
            UNRELATED_NEWSGROUPS, 2 + seed % 5, replace=False
        )
        mixture = pl.concat(
            posts.filter(group=str(group)).sample(250, seed=seed) for group in groups
        )
        table.append(
            {
                "Corpus": f"newsgroup mix {seed}",
                "Classes": len(groups),
                "k": find_topics(mixture["text"]).k,
                "AMI": "",
            }
        )
    print_table(table)


def benchmark_noise(n_corpora=50):
    """Select k on corpora whose words are permuted among the documents."""
    texts, n_single = load_corpus("bbc_news").texts, 0
    for seed in range(n_corpora):
        documents = [text.split() for text in texts.sample(200, seed=seed)]
        words = np.random.default_rng(seed).permutation(
            [word for document in documents for word in document]
        )
        parts = np.split(words, np.cumsum([len(document) for document in documents])[:-1])
        n_single += find_topics([" ".join(part) for part in parts], random_state=seed).k == 1
    print(f"k = 1 on {n_single} of {n_corpora} shuffled corpora.")


def generate_mixtures(name, seeds, classes=None):
    """Return one case per seed: a cached function that fits a range of k, and the true k.

    A mixture has 2 to 8 of `classes`, which by default are all classes of the corpus `name`.
    """
    corpus = load_corpus(name)
    documents = pl.DataFrame({"text": corpus.texts, "label": corpus.truth}).unique(
        "text", keep="first", maintain_order=True
    )
    if classes is None:
        sizes = documents["label"].value_counts()
        classes = sorted(sizes.filter(pl.col("count") >= REFIT_CLASS_SIZE)["label"])
    cases = []
    for seed in seeds:
        true_k = 2 + seed % min(7, len(classes) - 1)
        labels = np.random.default_rng(seed).choice(classes, true_k, replace=False).tolist()
        texts = pl.concat(
            documents.filter(label=label).sample(REFIT_CLASS_SIZE, seed=seed) for label in labels
        )["text"]
        counts = count_terms(texts, TermSettings(min_documents=max(2, len(texts) // 200))).counts
        matrix = compute_tfidf(counts[np.diff(counts.indptr) > 0])
        fit = partial(fit_topic_models, matrix, n_resamples=REFIT_RESAMPLES, seed=0, n_jobs=1)
        cases.append((cache(fit), true_k))
    return cases


def is_k_correct(criterion, case):
    """Search as `find_topics` does, but with all resamples for every k so that fits are reused."""
    fit_range, true_k = case
    fits = {}
    selected_k = search_over_k(
        range(2, INITIAL_MAX_K + 1),
        fit=lambda ks: fits.update(fit_range(ks)),
        score=lambda: select_topic_count(fits, criterion),
        widen=lambda _: find_next_range(fits, REFIT_MAX_K, criterion),
    )
    return selected_k == true_k


def benchmark_refit():
    """The number of mixtures with the correct k, under the current and the refitted constants."""
    training_seeds, held_out_seeds = range(21), range(1000, 1014)
    training_cases = [
        *generate_mixtures("newsgroups", training_seeds, UNRELATED_NEWSGROUPS),
        *generate_mixtures("stackoverflow", training_seeds),
    ]
    held_out_splits = {
        "newsgroups": generate_mixtures("newsgroups", held_out_seeds, UNRELATED_NEWSGROUPS),
        **{
            name: generate_mixtures(name, held_out_seeds)
            for name in ("stackoverflow", "bbc_news", "bbc_sport")
        },
    }
    print_refit(
        refit_settings(
            DEFAULT_CRITERION,
            REFIT_GRID,
            is_k_correct,
            training_cases,
            held_out_splits,
            max_case_score=1,
        )
    )


if __name__ == "__main__":
    run_parts(
        speed=benchmark_speed,
        choice=benchmark_k_selection,
        noise=benchmark_noise,
        refit=benchmark_refit,
    )
