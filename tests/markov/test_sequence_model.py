import pydoc_data.topics

import numpy as np

from benchmarks.sequences import evaluate_fixed_order_chain
from bitsift import SequenceModel


def test_long_contexts_are_kept_only_when_predictive():
    rng = np.random.default_rng(0)
    text = "".join(rng.choice(["a" + "-" * 25 + "A", "b" + "-" * 25 + "B"], 300))
    model = SequenceModel().fit(text)
    assert (model.predict("b" + "-" * 25), model.depth_) == ("B", 26)
    assert model.n_contexts_ < 150
    assert SequenceModel().fit(rng.integers(4, size=5000)).n_contexts_ <= 3


def test_contexts_do_not_span_sequences():
    model = SequenceModel().fit([["x", "y"]] * 40)
    assert ["y"] not in model.contexts()["context"].to_list()
    assert np.isfinite(model.bits(["x", "never seen", "y"]))
    assert model.sample(1, start=["x"]) == ["y"]


def test_variable_order_outperforms_fixed_orders_on_text():
    text = " ".join(pydoc_data.topics.topics.values())[:40_000]
    model = SequenceModel().fit(text[:32_000])
    bits, contexts = min(
        evaluate_fixed_order_chain(text[:32_000], text[32_000:], order) for order in range(6)
    )
    assert model.bits(text[32_000:]) < bits
    assert model.n_contexts_ < contexts
