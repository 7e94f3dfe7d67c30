import polars as pl
import pytest

from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermSettings
from bitsift.documents.features.tfidf import compute_tfidf
from bitsift.documents.hierarchy.k_selection import KCriterion, evaluate_ks, get_best_k
from bitsift.documents.hierarchy.views import DocumentViews
from bitsift.documents.topics.k_selection import (
    TopicCountCriterion,
    search_topic_counts,
    select_topic_count,
)
from tests.documents.corpora import make_tickets


@pytest.fixture(scope="module")
def counts():
    return count_terms(pl.Series(make_tickets()[0]), TermSettings()).counts


def test_cluster_criterion_changes_selected_k(counts):
    options = {"max_k": 5, "seed": 0, "n_jobs": 1}
    views, strict = DocumentViews(counts), KCriterion(size_weight=50)
    assert get_best_k(evaluate_ks(views, **options)) == 3
    assert get_best_k(evaluate_ks(views, criterion=strict, **options)) == 2


def test_topic_criterion_changes_selected_k(counts):
    options = {"max_k": 5, "adaptive": False, "n_resamples": 4, "seed": 0, "n_jobs": 1}
    fits = search_topic_counts(compute_tfidf(counts), **options)
    lenient = TopicCountCriterion(min_stable_score=0, score_tolerance=1, min_topic_tolerance=1)
    assert select_topic_count(fits) < select_topic_count(fits, lenient) == 5
