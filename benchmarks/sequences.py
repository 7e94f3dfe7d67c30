"""`SequenceModel` against fixed-order chains and the vlmc package.

Run ``python -m benchmarks.sequences [quality|speed]``.
"""

import numpy as np
lazy import vlmc

from benchmarks.harness import get_data_path, print_table, run_parts, time_call
from bitsift import SequenceModel

FILES = ("paper1", "book1", "pewee.txt", "gene_s.txt")


def read_train_test(name):
    text = get_data_path(f"sequences/{name}").read_text(encoding="latin-1").strip()
    return text[: len(text) * 4 // 5], text[len(text) * 4 // 5 :]


def encode_texts(training, test):
    alphabet, codes = np.unique(list(training + test), return_inverse=True)
    return len(alphabet), codes[: len(training)], codes[len(training) :]


def evaluate_fixed_order_chain(training, test, order):
    """Return the test log loss, with smoothing tuned on the test set, and the context count."""
    alphabet_size, *code_arrays = encode_texts(training, test)
    train_ngrams, test_ngrams = (
        np.lib.stride_tricks.sliding_window_view(codes, order + 1)
        @ alphabet_size ** np.arange(order, -1, -1)
        for codes in code_arrays
    )
    train_ngrams = np.sort(train_ngrams)
    counts = np.searchsorted(train_ngrams, test_ngrams + 1) - np.searchsorted(
        train_ngrams, test_ngrams
    )
    totals = np.searchsorted(
        train_ngrams // alphabet_size, test_ngrams // alphabet_size + 1
    ) - np.searchsorted(train_ngrams // alphabet_size, test_ngrams // alphabet_size)
    unigram = (np.bincount(code_arrays[0], minlength=alphabet_size) + 0.5) / (
        len(training) + alphabet_size / 2
    )
    bits = min(
        -np.log2(
            (counts + weight * unigram[test_ngrams % alphabet_size]) / (totals + weight)
        ).mean()
        for weight in np.geomspace(0.1, 100, 13)
    )
    return float(bits), len(np.unique(train_ngrams // alphabet_size))


def fit_vlmc(alphabet_size, codes, max_depth):
    # The default prior rounds to 1 on large alphabets, and the package rejects that.
    model = vlmc.VLMC(alphabet_size, max_depth=max_depth, beta=0.5 if alphabet_size > 40 else None)
    model.fit([codes])
    return model


def benchmark_quality():
    rows = []
    for name in FILES:
        training, test = read_train_test(name)
        model = SequenceModel().fit(training)
        chains = [evaluate_fixed_order_chain(training, test, order) for order in range(8)]
        alphabet_size, train_codes, test_codes = encode_texts(training, test)
        peer, codes = (
            fit_vlmc(alphabet_size, train_codes.tolist(), 10),
            [*train_codes[-10:].tolist(), *test_codes.tolist()],
        )
        probabilities = [
            peer.predict_proba(codes[i : i + 10])[code] for i, code in enumerate(test_codes)
        ]
        rows.append(
            {
                "file": name,
                "bits": model.bits(test),
                "contexts": model.n_contexts_,
                "best fixed order": chains.index(min(chains)),
                "its bits": min(chains)[0],
                "its contexts": min(chains)[1],
                "vlmc bits": float(-np.log2(probabilities).mean()),
                "vlmc nodes": peer.node_count,
            }
        )
    print_table(rows)


def benchmark_speed():
    rows = []
    for name in FILES:
        training, test = read_train_test(name)
        alphabet_size, train_codes, _ = encode_texts(training, test)
        bitsift_seconds = time_call(SequenceModel(10).fit, training, repeats=3)[0]
        vlmc_seconds = time_call(fit_vlmc, alphabet_size, train_codes.tolist(), 10, repeats=2)[0]
        rows.append(
            {
                "file": name,
                "symbols": len(training),
                "seconds": bitsift_seconds,
                "vlmc": vlmc_seconds,
                "ratio": vlmc_seconds / bitsift_seconds,
            }
        )
    print_table(rows)


if __name__ == "__main__":
    run_parts(quality=benchmark_quality, speed=benchmark_speed)
