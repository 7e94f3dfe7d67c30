"""Repeated passages are removed only if they do not distinguish the documents."""

import numpy as np
import pytest

from bitsift import TermCounter
from tests.documents.corpora import NOISE_WORDS, make_tickets

ALERTS = (
    "The storage volume has nearly reached its capacity and new writes may soon fail. Remove old "
    "snapshots or extend the partition before the nightly backup begins.",
    "The certificate presented by the gateway expires within seven days and browsers will reject "
    "the handshake. Request a renewal from the issuing authority and reload the proxy.",
    "The database replica lags behind its primary and queries may return stale rows. Inspect long "
    "transactions and rebuild the fragmented index if replay stays slow.",
    "The mail relay has deferred every message for this recipient since midnight and its queue is "
    "growing. Check the blocklists and flush the spool once delivery resumes.",
)
ALERT_WORDS = {"snapshots", "certificate", "replica", "relay"}
ADVERTISEMENT = (
    "Discover our new spring collection in all participating stores and enjoy exclusive member "
    "rewards every weekend when you download the award winning loyalty application today."
)
HEADERS = {
    "identifiers": lambda rng: f"Host: node{rng.integers(150)} rack{rng.integers(40)}",
    "names": lambda rng: "Host: {} {} {}".format(*rng.choice(NOISE_WORDS, 3)),
    "fields": lambda rng: (
        f"Host: node{rng.integers(999)}\nSeverity: {rng.choice(['high', 'low'])}\n"
        f"Stage: {rng.choice(['live', 'test'])}\nRegion: {rng.choice(['east', 'west'])}"
    ),
}


def make_alerts(n_alerts, header="identifiers"):
    rng = np.random.default_rng(0)
    return [f"{HEADERS[header](rng)}\n{ALERTS[index % 4]}" for index in range(n_alerts)]


def fit_words(texts):
    return set(TermCounter().fit(texts).vocabulary_)


@pytest.mark.parametrize("header", ["identifiers", "fields"])
def test_templated_messages_are_kept(header):
    texts = make_alerts(200, header)
    expected = TermCounter(keep_boilerplate=True).fit_transform(texts)
    assert (TermCounter().fit_transform(texts) != expected).nnz == 0


def test_templated_messages_are_kept_below_unrelated_names():
    assert fit_words(make_alerts(200, "names")) >= ALERT_WORDS


def test_templated_messages_are_kept_among_other_documents():
    assert fit_words(make_alerts(120) + make_tickets(40)[0]) >= ALERT_WORDS


@pytest.mark.parametrize(
    ("footer", "word", "period"),
    [(ADVERTISEMENT, "loyalty", 1), ("This alert is confidential.", "confidential", 3)],
)
def test_footer_of_templated_messages_is_removed(footer, word, period):
    texts = [
        text + f"\n\n{footer}" * (index % period == 0)
        for index, text in enumerate(make_alerts(200))
    ]
    words = fit_words(texts)
    assert words >= ALERT_WORDS - {"relay"}
    assert word not in words


@pytest.mark.parametrize("period", [1, 2, 10])
def test_long_footer_independent_of_subject_is_removed(period):
    texts = make_tickets()[0]
    with_footers = [
        text + f"\n\n{ADVERTISEMENT}" * (index % period == 0) for index, text in enumerate(texts)
    ]
    assert fit_words(with_footers) == fit_words(texts)


def test_long_footer_independent_of_template_sentences_is_removed():
    sentences = ["Password reset link has expired", "Parcel arrived late and damaged"]
    texts = [
        f"{sentences[index % 2]}. Order {index}." + f"\n\n{ADVERTISEMENT}" * (index % 3 == 0)
        for index in range(120)
    ]
    words = fit_words(texts)
    assert {"password", "parcel"} <= words
    assert "loyalty" not in words
