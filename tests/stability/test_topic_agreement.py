import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, stability


def parse_topics(*topics):
    return [topic.split() for topic in topics]


CASES = {
    "A": (
        parse_topics(
            "oil bank election policy government match senate democracy firm team",
            "win players minister party ireland club year election coalition first",
        ),
        parse_topics(
            "cup labour growth team senate minister ireland players year economy",
            "first sales year minister firm match coalition team election policy",
        ),
    ),
    "B": (
        parse_topics(
            "growth company market economy bank year firm sales shares oil",
            "game ireland win cup goal match team first club players",
            "labour election vote party government coalition minister policy democracy first",
        ),
        parse_topics(
            "game win ireland cup match team first players club goal",
            "growth company market economy bank shares year firm sales oil",
            "labour election government party vote policy minister democracy senate coalition",
        ),
    ),
    "C": (
        parse_topics("sport win award", "bank finance money", "music album band"),
        parse_topics("finance bank economy", "music band award", "win sport money"),
    ),
}


@pytest.mark.parametrize(
    ("case", "similarities", "partners", "agreement", "ats", "adsd"),
    [
        ("A", [[0.031352, 0.076783], [0.102406, 0.127345]], [1, 0], 0.089595, 0.291667, 0.6),
        (
            "B",
            [[0, 0.924206, 0], [0.804206, 0, 0], [0.005263, 0, 0.796025]],
            [1, 0, 2],
            0.841479,
            0.939394,
            0.033333,
        ),
        (
            "C",
            [[0, 0.066667, 0.5], [0.5, 0, 0.066667], [0, 0.611111, 0]],
            [2, 0, 1],
            0.537037,
            0.5,
            0.222222,
        ),
    ],
)
def test_topic_measures_match_reference_values(case, similarities, partners, agreement, ats, adsd):
    match = stability.match_topics(*CASES[case])
    assert match.similarities == pytest.approx(np.array(similarities), abs=1e-6)
    assert match.partners.tolist() == partners
    assert match.agreement == pytest.approx(agreement, abs=1e-6)
    assert stability.term_set_agreement(*CASES[case]) == pytest.approx(ats, abs=1e-6)
    assert stability.term_difference(*CASES[case]) == pytest.approx(adsd, abs=1e-6)


@pytest.mark.parametrize(("case", "agreement"), [("A", 0.025397), ("B", 0.873333)])
def test_term_agreement_at_depth_five(case, agreement):
    assert stability.term_agreement(*CASES[case], depth=5) == pytest.approx(agreement, abs=1e-6)


def test_average_jaccard_at_each_depth():
    a, b = parse_topics("album music best award win", "sport best win medal award")
    actual = [stability.average_jaccard(a, b, depth=depth) for depth in range(1, 6)]
    assert actual == pytest.approx([0, 0, 0.066667, 0.085714, 0.154286], abs=1e-6)


rankings = st.lists(st.integers(0, 12), min_size=1, max_size=10, unique=True)


@given(rankings, rankings)
def test_average_jaccard_matches_set_operations(a, b):
    prefixes = [(set(a[:d]), set(b[:d])) for d in range(1, min(len(a), len(b)) + 1)]
    expected = np.mean([len(x & y) / len(x | y) for x, y in prefixes])
    assert stability.average_jaccard(a, b) == pytest.approx(expected)


def test_unmatched_topic_scores_zero():
    actual = stability.term_stability(
        parse_topics("a b", "c d", "e f"), [parse_topics("e f", "a b")]
    )
    assert actual.topics.mean.tolist() == [1, 0, 1]
    assert actual.overall.mean == pytest.approx(2 / 3)


@pytest.mark.parametrize("malformed", [[], [[]], ["cat", "dog"], [["cat", "cat"]]])
def test_malformed_model_raises_input_error(malformed):
    with pytest.raises(InputError):
        stability.term_agreement(malformed, parse_topics("cat dog"))
