import pytest

from bitsift.stability.selection.search_loop import search_over_k


class FakeModel:
    """Callbacks that log their calls. The best k is the largest fitted one, up to `true_k`."""

    def __init__(self, true_k, required_rounds):
        self.true_k, self.required_rounds = true_k, required_rounds
        self.upper_k, self.round_count, self.calls = 1, 0, []

    def fit(self, ks):
        self.upper_k, self.round_count = max([self.upper_k, *ks]), 0
        self.calls.append(ks)

    def score(self):
        return min(self.upper_k, self.true_k), self.round_count

    def resample(self, scores):
        assert scores == self.score()
        if self.round_count == self.required_rounds:
            return False
        self.round_count += 1
        self.calls.append("resample")
        return True

    def widen(self, scores):
        assert scores == self.score()
        return range(self.upper_k + 1, self.upper_k + 4) if scores[0] == self.upper_k else None

    def run_search(self, initial_ks, **options):
        callbacks = {"resample": self.resample, "widen": self.widen} | options
        return search_over_k(initial_ks, fit=self.fit, score=self.score, **callbacks)


@pytest.mark.parametrize(
    ("options", "rounds_before_widening", "final_rounds"),
    [
        ({}, 2, 2),
        ({"resample": None}, 0, 0),
        ({"max_resample_rounds": 0}, 0, 0),
        ({"max_resample_rounds": 1}, 1, 1),
        ({"max_resample_rounds": 5}, 2, 2),
        ({"widen_early": True}, 0, 2),
        ({"widen_early": True, "max_resample_rounds": 1}, 0, 1),
    ],
)
def test_options_determine_resample_rounds_per_range(options, rounds_before_widening, final_rounds):
    model = FakeModel(true_k=6, required_rounds=2)
    assert model.run_search(range(2, 5), **options) == (6, final_rounds)
    assert model.calls == [
        range(2, 5),
        *["resample"] * rounds_before_widening,
        range(5, 8),
        *["resample"] * final_rounds,
    ]


def test_empty_initial_range_is_scored_and_widened():
    model = FakeModel(true_k=3, required_rounds=0)
    assert model.run_search(range(0)) == (3, 0)
    assert model.calls == [range(0), range(2, 5)]


def test_empty_range_from_widen_ends_search():
    model = FakeModel(true_k=50, required_rounds=0)
    assert model.run_search(range(2, 5), widen=lambda scores: range(5, 5)) == (4, 0)
    assert model.calls == [range(2, 5)]
